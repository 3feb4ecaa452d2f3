#pragma once

#include <any>
#include <optional>

#include "ops/tensor.h"

namespace tvla {

/// Both [tokens, kv_heads, head_dim]; the keys are already rotated.
struct KeyValues {
  Tensor keys;
  Tensor values;
};

/// The pieces one after another.
KeyValues stacked(std::span<const KeyValues> pieces);

/// Consecutive queries that see the same keys.
struct AttentionBlock {
  int sample = 0;  ///< Blocks of different samples share no keys.
  Rows queries;
  std::vector<Rows> keys;  ///< Rows of all the keys, stacked. The last run is the queries' own.
  bool causal = false;     ///< Within the last run, a query sees only the keys up to its own.

  std::int64_t key_count() const;
};

/// Who attends to whom in one pass; made once, and used by every layer, on one thread.
class AttentionPlan {
 public:
  static constexpr std::int64_t kKeysPerWord = 64;

  /// The blocks cover the queries in order, sample by sample.
  explicit AttentionPlan(std::vector<AttentionBlock> blocks) : blocks_(std::move(blocks)) {}

  /// One sample of a fixed shape, for graphs, whose plan must be a tensor's contents. `mask` is int64 [queries, words],
  /// where bit b of word w says whether the query sees key 64 w + b; every query sees some key. Any context is whole
  /// words long, and is complete before the pass begins.
  explicit AttentionPlan(Tensor mask) : mask_(std::move(mask)) {}

  /// A plan has one of these, and the other is empty.
  const std::vector<AttentionBlock>& blocks() const { return blocks_; }
  const Tensor& mask() const { return mask_; }
  /// Where a backend keeps what serves more than one call.
  std::any& memo() const { return memo_; }

  /// The same as a padded batch with a dense mask. An undefined tensor stands for "all, in order".
  struct Dense {
    std::int64_t samples = 0;
    Tensor query_rows;   ///< [samples x most queries]
    Tensor key_rows;     ///< [samples x most keys]
    Tensor visible;      ///< [samples, 1, most queries, most keys]
    Tensor result_rows;  ///< The padded batch's real queries.
  };
  const Dense& dense(std::int64_t key_count, at::Device device) const;

 private:
  std::vector<AttentionBlock> blocks_;
  Tensor mask_;
  mutable std::optional<Dense> dense_;
  mutable std::any memo_;
};

/// softmax(q k^T / sqrt(head_dim)) v. `queries` is [tokens, heads, head_dim]; the result is [tokens, heads x head_dim].
/// The keys and values come in pieces, so that a cache need not be copied.
Tensor attention(const Tensor& queries, std::span<const KeyValues> pieces, const AttentionPlan& plan);

}  // namespace tvla
