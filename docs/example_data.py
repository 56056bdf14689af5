"""Write the manual's example tables into the current directory. The people in them are made up.

A lender (the guest) knows each customer's income and age, and in `y` whether they defaulted. A
telecom (the host) knows the same people's late bills, months as a customer and region.
"""

import numpy as np
import pandas as pd

CUSTOMERS = 1200
TRAINING_ROWS = 1000
UNKNOWN_TO_HOST = 0.05  # the fraction of the lender's customers that the telecom lacks


def customers() -> pd.DataFrame:
    """Return the joined table, which in real life neither party has."""
    draw = np.random.default_rng(0)
    columns = {
        "income": draw.lognormal(8, 0.4, CUSTOMERS).round(-1).astype(int),
        "age": draw.integers(18, 75, CUSTOMERS),
        "late_bills": draw.poisson(1, CUSTOMERS),
        "tenure": draw.integers(1, 120, CUSTOMERS),
        "region": draw.choice(["north", "south", "east", "west"], CUSTOMERS),
    }
    ids = pd.Index([f"c{number:04}" for number in range(CUSTOMERS)], name="id")
    table = pd.DataFrame(columns, index=ids)
    log_odds = (
        1.3 * table["late_bills"]
        - 2.5 * np.log(table["income"] / 3000)
        - table["age"] / 40
        - table["tenure"] / 40
    )
    defaulted = draw.logistic(size=CUSTOMERS) < log_odds
    return table.assign(y=defaulted.astype(int))


def loans(lender: pd.DataFrame) -> pd.DataFrame:
    """Return one to three loans for each of the lender's customers, indexed by the customer."""
    draw = np.random.default_rng(1)
    table = lender.loc[lender.index.repeat(draw.integers(1, 4, len(lender)))]
    table.insert(0, "loan", np.arange(len(table)) + 1)
    table.insert(1, "amount", draw.lognormal(8, 0.6, len(table)).round(-2).astype(int))
    return table


def policies(lender: pd.DataFrame, late_bills: pd.Series) -> pd.DataFrame:
    """Return an insurer's policies, with the logarithm of the claims that each should have."""
    draw = np.random.default_rng(2)
    years = draw.uniform(0.1, 1, len(lender))
    claims = draw.poisson(0.2 * years * np.exp(0.5 * late_bills.loc[lender.index]))
    log_expected = np.log(years * claims.sum() / years.sum())
    return lender[["age"]].assign(log_expected=log_expected, claims=claims)


def scored(lender: pd.DataFrame) -> pd.DataFrame:
    """Return the lender's table with the log odds of default that its scorecard gives."""
    return lender.assign(scorecard=-0.9 - 1.8 * np.log(lender["income"] / 3000))


def write_tables() -> None:
    """Write table.csv with all columns, the guest's tables, and host.csv."""
    table = customers()
    table.to_csv("table.csv")
    lender = table[["income", "age", "y"]]
    lender.iloc[:TRAINING_ROWS].to_csv("guest.csv")
    lender.iloc[TRAINING_ROWS:].to_csv("new.csv")
    lender.iloc[TRAINING_ROWS:].drop(columns="y").assign(age=None).to_csv("blank.csv")
    loans(lender.iloc[:TRAINING_ROWS]).to_csv("loans.csv")
    policies(lender, table["late_bills"]).to_csv("policies.csv")
    scored(lender).to_csv("scored.csv")
    months = [f"2025-{number % 12 + 1:02}" for number in range(CUSTOMERS)]
    lender.assign(month=months).to_csv("dated.csv")
    telecom = table[["late_bills", "tenure", "region"]]
    telecom.sample(frac=1 - UNKNOWN_TO_HOST, random_state=0).to_csv("host.csv")


if __name__ == "__main__":
    write_tables()
