#include "runtime/padded_pass.h"

namespace tvla {
namespace {

constexpr std::int64_t kBits = AttentionPlan::kKeysPerWord;

std::int64_t words_of(Bucket bucket) { return (bucket.context + bucket.tokens + kBits - 1) / kBits; }

std::vector<KeyValues> by_layer(const Tensor& key_values) {
  const Tensors parts = key_values.unbind();
  std::vector<KeyValues> layers;
  for (std::size_t i = 0; i < parts.size(); i += 2) layers.push_back({parts[i], parts[i + 1]});
  return layers;
}

void set_bits(std::uint64_t* words, Rows bits) {
  for (std::int64_t bit = bits.begin; bit < bits.end();) {
    const std::int64_t count = std::min(kBits - bit % kBits, bits.end() - bit);
    words[bit / kBits] |= ~std::uint64_t{0} >> (kBits - count) << bit % kBits;
    bit += count;
  }
}

/// The plan's mask on the host. The padding of the context comes between its keys and the pass's own.
Tensor padded_mask(Bucket bucket, const Layout& layout, std::int64_t context_tokens) {
  const std::int64_t words = words_of(bucket);
  Tensor mask = at::empty({bucket.tokens, words}, at::kLong);
  auto* const rows = static_cast<std::uint64_t*>(mask.data_ptr());
  std::fill_n(rows, mask.numel(), 0);
  for (const AttentionBlock& block : layout.plan.blocks()) {
    for (const Rows& run : block.keys) {
      const std::int64_t first = run.begin < context_tokens ? run.begin : run.begin - context_tokens + bucket.context;
      const bool causal = block.causal && &run == &block.keys.back();
      for (std::int64_t i = 0; i < block.queries.count; ++i)
        set_bits(rows + (block.queries.begin + i) * words, {first, causal ? i + 1 : run.count});
    }
  }
  // A padding query sees one key, so that its softmax is a number.
  for (std::int64_t row = layout.rows.back().end(); row < bucket.tokens; ++row)
    set_bits(rows + row * words, {bucket.context, 1});
  return mask;
}

}  // namespace

PaddedPass::PaddedPass(Bucket largest, const LanguageConfig& heads, at::TensorOptions activations)
    : context_(at::zeros({2L * heads.depth, largest.context, heads.kv_heads, heads.head_dim}, activations)),
      kept_(at::zeros({2L * heads.depth * largest.tokens * heads.kv_heads * heads.head_dim}, activations)),
      mask_(at::ones({largest.tokens * words_of(largest)}, activations.dtype(at::kLong))),
      cos_(at::zeros({largest.tokens, 1, heads.head_dim / 2}, activations.dtype(at::kFloat))),
      sin_(at::zeros_like(cos_)) {}

std::shared_ptr<const Layout> PaddedPass::layout(Bucket bucket) const {
  const Rows tokens{0, bucket.tokens};
  Rotation rotation;
  rotation.cos = tokens.of(cos_);
  rotation.sin = tokens.of(sin_);
  return std::make_shared<const Layout>(rotation, mask_of(bucket));
}

Context PaddedPass::context(Bucket bucket) const {
  Context context;
  if (bucket.context > 0)
    context.add(std::array{SegmentId{}}, {by_layer(context_.narrow(1, 0, bucket.context)), {{0, bucket.context}}});
  return context;
}

Tensor PaddedPass::keep(const Encoding& padded) const {
  Tensors parts;
  for (const KeyValues& layer : padded.layers) parts.insert(parts.end(), {layer.keys, layer.values});
  const std::int64_t count = std::ssize(parts);
  Tensor kept = kept_.narrow(0, 0, count * parts[0].numel()).view({count, -1, context_.size(2), context_.size(3)});
  return at::stack_out(kept, parts);
}

void PaddedPass::fill(Bucket bucket, const Layout& layout, const Context& context) const {
  const Rows tokens{0, layout.rows.back().end()};
  tokens.of(cos_).copy_(layout.rotation.cos);
  tokens.of(sin_).copy_(layout.rotation.sin);
  mask_of(bucket).copy_(upload(padded_mask(bucket, layout, context.tokens()), mask_.device()));
  fill_context(bucket, context);
}

Encoding PaddedPass::take_encoding(const Tensor& kept, const Layout& layout) {
  return {by_layer(kept.narrow(1, 0, layout.rows.back().end()).clone(at::MemoryFormat::Contiguous)), layout.rows};
}

Tensor PaddedPass::mask_of(Bucket bucket) const {
  return mask_.narrow(0, 0, bucket.tokens * words_of(bucket)).view({bucket.tokens, -1});
}

void PaddedPass::fill_context(Bucket bucket, const Context& context) const {
  // A hidden value is still multiplied by zero, so a NaN from a failed call must not stay.
  if (context.tokens() < bucket.context) context_.slice(1, context.tokens(), bucket.context).zero_();
  if (context.tokens() == 0) return;
  Tensors from;
  Tensors to;
  for (std::size_t index = 0; const KeyValues& layer : by_layer(context_)) {
    Rows rows;
    for (const KeyValues& piece : context.layer(index++)) {
      rows = {rows.end(), piece.keys.size(0)};
      from.insert(from.end(), {piece.keys, piece.values});
      to.insert(to.end(), {rows.of(layer.keys), rows.of(layer.values)});
    }
  }
  at::_foreach_copy_(to, from);
}

}  // namespace tvla
