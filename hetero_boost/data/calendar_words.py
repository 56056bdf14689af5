"""The names of months, weekdays and time zones that exported dates have, in lower case."""

# ruff: noqa: RUF001 - these are Russian and Turkish words, and no look-alikes of Latin ones

_MONTHS_BY_LANGUAGE = {
    "en": "january february march april may june july august september october november december",
    "de": "januar februar märz april mai juni juli august september oktober november dezember",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre "
    "diciembre",
    "pt": "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro "
    "dezembro",
    "it": "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
    "dicembre",
    "nl": "januari februari maart april mei juni juli augustus september oktober november december",
    "sv": "januari februari mars april maj juni juli augusti september oktober november december",
    "da": "januar februar marts april maj juni juli august september oktober november december",
    "no": "januar februar mars april mai juni juli august september oktober november desember",
    "pl": "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października "
    "listopada grudnia",
    "tr": "ocak şubat mart nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık",
    "ru": "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
}
# These are no beginnings of the names above, or have lost their accents.
_OTHER_MONTHS = {
    1: "jän jänner",
    2: "fevr fevrier",
    3: "mrz mrt maerz",
    5: "май",
    8: "aou aout",
    12: "decembre",
}


def _month_numbers() -> dict[str, int]:
    """Return the number of each month by its names, and by their first three or four letters."""
    numbers: dict[str, set[int]] = {}
    for names in _MONTHS_BY_LANGUAGE.values():
        for number, name in enumerate(names.split(), start=1):
            for word in (name, name[:3], name[:4]):
                numbers.setdefault(word, set()).add(number)
    # The French "jui" begins both June and July.
    sure = {word: min(found) for word, found in numbers.items() if len(found) == 1}
    others = {word: number for number, words in _OTHER_MONTHS.items() for word in words.split()}
    return sure | others


MONTHS = _month_numbers()

_WEEKDAYS_BY_LANGUAGE = {
    "en": "monday tuesday wednesday thursday friday saturday sunday",
    "de": "montag dienstag mittwoch donnerstag freitag samstag sonntag",
    "fr": "lundi mardi mercredi jeudi vendredi samedi dimanche",
    "es": "lunes martes miércoles jueves viernes sábado domingo",
    "pt": "segunda-feira terça-feira quarta-feira quinta-feira sexta-feira sábado domingo",
    "it": "lunedì martedì mercoledì giovedì venerdì sabato domenica",
    "nl": "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag",
}
WEEKDAYS = frozenset(
    name[:length]
    for names in _WEEKDAYS_BY_LANGUAGE.values()
    for name in names.split()
    for length in (2, 3, 4, None)
)

_ZONES_BY_OFFSET = {
    -10: "hst",
    -9: "akst",
    -8: "pst akdt",
    -7: "mst pdt",
    -6: "cst mdt",
    -5: "est cdt",
    -4: "edt",
    -3: "brt",
    0: "z utc gmt wet",
    1: "cet mez bst west",
    2: "cest mesz eet sast",
    3: "eest msk",
    5.5: "ist",
    8: "hkt sgt awst",
    9: "jst kst",
    9.5: "acst",
    10: "aest",
    10.5: "acdt",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
UTC_OFFSET_HOURS = {
    name: hours for hours, names in _ZONES_BY_OFFSET.items() for name in names.split()
}
AMBIGUOUS_ZONES = frozenset({"cst", "ist"})  # also China's; also Ireland's and Israel's
