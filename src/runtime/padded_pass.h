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
  /// A graph's last step: gathers its new keys and values into memory that all graphs share, and returns that.
  Tensor keep(const Encoding& padded) const;

  /// The bucket has room for the context and for the layout's tokens.
  void fill(Bucket bucket, const Layout& layout, const Context& context) const;
  /// A copy of what `keep` returned, without the padding.
  static Encoding take_encoding(const Tensor& kept, const Layout& layout);

 private:
  Tensor mask_of(Bucket bucket) const;
  void fill_context(Bucket bucket, const Context& context) const;

  Tensor context_;  // [2 x layers, keys, kv_heads, head_dim], keys and values in turn
  Tensor kept_;     // flat
  Tensor mask_;     // flat
  Tensor cos_;
  Tensor sin_;
};

}  // namespace tvla
