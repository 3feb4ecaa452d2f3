#pragma once

#include <compare>
#include <map>

#include "ops/attention.h"

namespace tvla {

struct SegmentId {
  int sample = 0;  ///< Which prefix of the batch.
  int index = 0;   ///< Which of its segments.

  auto operator<=>(const SegmentId&) const = default;
};

/// What the backbone made of some segments in one pass.
struct Encoding {
  std::vector<KeyValues> layers;
  std::vector<Rows> rows;  ///< Where each segment's tokens are, in the order that they were asked for.
  Tensor outputs;          ///< The final states of the segments that were asked to have them, in that order.
};

/// The keys and values of the segments encoded so far, as if stacked in the order in which they were added.
class Context {
 public:
  /// `segments` says what the encoding's segments are in this batch.
  void add(std::span<const SegmentId> segments, const Encoding& encoding) {
    for (std::size_t i = 0; i < segments.size(); ++i) {
      rows_[segments[i]] = {tokens_ + encoding.rows[i].begin, encoding.rows[i].count};
    }
    tokens_ += encoding.rows.back().end();
    layers_.resize(encoding.layers.size());
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) layers_[layer].push_back(encoding.layers[layer]);
  }

  std::int64_t tokens() const { return tokens_; }
  const std::map<SegmentId, Rows>& rows() const { return rows_; }
  std::span<const KeyValues> layer(std::size_t index) const {
    return layers_.empty() ? std::span<const KeyValues>() : layers_[index];
  }

 private:
  std::vector<std::vector<KeyValues>> layers_;
  std::map<SegmentId, Rows> rows_;
  std::int64_t tokens_ = 0;
};

}  // namespace tvla
