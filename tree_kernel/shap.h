// Exact SHAP values, leaf by leaf. hetero_boost/tree/shap.py explains the method and the arrays.
#pragma once
#include "walking.h"
#include <array>

constexpr size_t kMostSteps = 12; // on one path, as the deepest tree has

// One leaf's game. A row's pattern has a bit for each player at whose splits it leaves the path.
// Rows with the same pattern get the same values, so those are worked out once, on first use.
class LeafGame {
public:
  LeafGame(size_t players, const In<double, 1> &points, const In<double, 1> &weights)
      : players_(players), points_(points), weights_(weights), is_ready_(size_t{1} << players),
        values_(players << players) {}

  // Goes on to another leaf.
  void start(double value, const double *cover_share) {
    value_ = value;
    cover_share_ = cover_share;
    std::fill(is_ready_.begin(), is_ready_.end(), 0);
  }

  // Returns each player's value.
  const double *values(size_t pattern) {
    double *found = &values_[pattern * players_];
    if (!is_ready_[pattern]) {
      integrate(pattern, found);
      is_ready_[pattern] = 1;
    }
    return found;
  }

private:
  void integrate(size_t pattern, double *out) const {
    std::array<double, kMostSteps> gap, factor, product_before;
    for (size_t player = 0; player < players_; player++) {
      gap[player] = (pattern >> player & 1 ? 0.0 : 1.0) - cover_share_[player];
      out[player] = 0;
    }
    for (size_t point = 0; point < points_.size(); point++) {
      double product = value_ * weights_(point);
      for (size_t player = 0; player < players_; player++) {
        factor[player] = cover_share_[player] + points_(point) * gap[player];
        product_before[player] = product;
        product *= factor[player];
      }
      double product_after = 1;
      for (size_t player = players_; player-- > 0;) {
        out[player] += gap[player] * product_before[player] * product_after;
        product_after *= factor[player];
      }
    }
  }

  const size_t players_;
  const In<double, 1> &points_;
  const In<double, 1> &weights_;
  std::vector<uint8_t> is_ready_; // by pattern
  std::vector<double> values_;    // (pattern, player)
  double value_ = 0;
  const double *cover_share_ = nullptr;
};

// Sets a player's bit in the pattern of each row that leaves the path at one split.
inline void mark_strays(const uint8_t *goes_left, bool turns_left, size_t player,
                        std::vector<uint16_t> &patterns) {
  for (size_t byte = 0; byte < patterns.size() / 8; byte++) {
    const unsigned strays = turns_left ? ~goes_left[byte] : goes_left[byte];
    for (size_t bit = 0; bit < 8; bit++)
      patterns[8 * byte + bit] |= (strays >> (7 - bit) & 1) << player;
  }
}

// Adds to `out` (column, row) the SHAP values of each row's raw score of one class.
inline void add_shap_values(const In<int64_t, 2> &node, const In<bool, 2> &turns_left,
                            const In<int64_t, 2> &player, const In<int64_t, 2> &column,
                            const In<double, 2> &cover_share, const In<double, 1> &value,
                            const In<int64_t, 1> &class_of_leaf, const In<double, 1> &points,
                            const In<double, 1> &weights, const In<uint8_t, 2> &goes_left,
                            const In<int64_t, 1> &class_of_row, const Out<double, 2> &out) {
  const size_t leaves = node.shape(0);
  const size_t steps = node.shape(1);
  const size_t rows = class_of_row.size();
  const size_t bytes = packed_bytes(rows);
  require(0 < steps && steps <= kMostSteps, "the paths' length is out of range");
  require_shape(turns_left, {leaves, steps});
  require_shape(player, {leaves, steps});
  require_shape(column, {leaves, steps});
  require_shape(cover_share, {leaves, steps});
  require_shape(value, {leaves});
  require_shape(class_of_leaf, {leaves});
  require_shape(weights, {points.size()});
  require_shape(goes_left, {goes_left.shape(0), bytes});
  require_shape(out, {out.shape(0), rows});

  LeafGame game(steps, points, weights);
  std::vector<uint16_t> patterns(8 * bytes);
  for (size_t leaf = 0; leaf < leaves; leaf++) {
    std::fill(patterns.begin(), patterns.end(), 0);
    size_t credited = 0; // how many players stand for a column
    std::array<size_t, kMostSteps> players;
    std::array<double *, kMostSteps> columns;
    for (size_t step = 0; step < steps; step++) {
      if (node(leaf, step) < 0)
        continue;
      const size_t its_player = checked(player(leaf, step), steps);
      const size_t its_node = checked(node(leaf, step), goes_left.shape(0));
      mark_strays(goes_left.data() + its_node * bytes, bytes_of(turns_left)[leaf * steps + step],
                  its_player, patterns);
      if (its_player == step) {
        players[credited] = step;
        columns[credited++] = out.data() + checked(column(leaf, step), out.shape(0)) * rows;
      }
    }
    game.start(value(leaf), cover_share.data() + leaf * steps);
    const int64_t its_class = class_of_leaf(leaf);
    const int64_t *classes = class_of_row.data();
    for (size_t row = 0; row < rows; row++) {
      if (classes[row] != its_class)
        continue;
      const double *values = game.values(patterns[row]);
      for (size_t place = 0; place < credited; place++)
        columns[place][row] += values[players[place]];
    }
  }
}
