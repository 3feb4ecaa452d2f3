#pragma once

#include "model/gemma.h"
#include "runtime/call_shapes.h"

namespace tvla {

/// Fixed memory that a pass through the backbone is copied into, so that a graph of a bucket's shape can run it.
/// Positions, who sees whom and where the context ends are all contents, so they may differ at every replay.
class PaddedPass {
 public:
  /// For buckets of up to `largest`.
  PaddedPass(Bucket largest, const LanguageConfig& heads, at::TensorOptions activations);

  // What a bucket's graph is recorded with.
  std::shared_ptr<const Layout> layout(Bucket bucket) const;
  Context context(Bucket bucket) const;

  /// The bucket has room for the context and then all its own tokens.
  void fill(Bucket bucket, const Layout& layout, const Context& context) const;
  /// A copy of the keys and values that the pass which was last filled in and run has written.
  Encoding take_encoding(const Layout& layout, const Context& context) const;

 private:
  Tensor bias_of(Bucket bucket) const;
  void fill_bias(Bucket bucket, const Layout& layout) const;
  void fill_context(Bucket bucket, const Context& context) const;

  Tensor key_values_;  // [layers, 2, keys, kv_heads, head_dim]
  Tensor bias_;        // flat
  Tensor cos_;
  Tensor sin_;
  Tensor slots_;
};

}  // namespace tvla
