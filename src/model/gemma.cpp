#include "model/gemma.h"

#include "ops/norms.h"

namespace tvla {
namespace {

// A layer's inputs: the tokens, the modulations of its two norms, then the keys and values of each piece of context.
// Its outputs: the new keys, the new values, then the tokens that were kept, if any.
enum Input { tokens_in, attention_modulation, mlp_modulation, first_context };
enum Output { keys_out, values_out, tokens_out };

std::vector<Rows> rows_of(std::span<const NewSegment> segments) {
  std::vector<Rows> rows;
  for (const NewSegment& segment : segments) rows.push_back({rows.empty() ? 0 : rows.back().end(), segment.length});
  return rows;
}

std::vector<std::int64_t> positions_of(std::span<const NewSegment> segments) {
  std::vector<std::int64_t> positions;
  for (const NewSegment& segment : segments) {
    for (std::int64_t i = 0; i < segment.length; ++i) positions.push_back(segment.position + i);
  }
  return positions;
}

std::vector<AttentionBlock> blocks_of(std::span<const NewSegment> segments, std::span<const Rows> rows,
                                      const Context& context) {
  std::map<SegmentId, Rows> key_rows = context.rows();
  std::vector<AttentionBlock> blocks;
  for (const NewSegment& segment : segments) {
    AttentionBlock block{segment.id.sample, rows[blocks.size()], {}, segment.causal};
    for (const int seen : segment.sees) block.keys.push_back(key_rows.at({segment.id.sample, seen}));
    block.keys.push_back(key_rows[segment.id] = {context.tokens() + block.queries.begin, segment.length});
    blocks.push_back(std::move(block));
  }
  return blocks;
}

}  // namespace

Layout::Layout(std::span<const NewSegment> segments, const Context& context, const LanguageConfig& heads,
               at::Device device)
    : rows(rows_of(segments)),
      rotation(positions_of(segments), heads.head_dim, device, heads.bf16_rotary),
      plan(blocks_of(segments, rows, context)) {}

Layout::Layout(Rotation turns, Tensor bias, Tensor key_slots)
    : rows{{0, key_slots.size(0)}}, rotation(std::move(turns)), plan(std::move(bias)), slots(std::move(key_slots)) {}

Gemma::Gemma(const LanguageConfig& heads, int width, int mlp, LinearUse last_use, const Scope& scope)
    : heads_(heads), type_(scope.activation_type()) {
  for (int i = 0; i < heads.depth; ++i) {
    const Scope layer = scope.layer(i);
    const LinearUse use = i + 1 == heads.depth ? last_use : LinearUse::bulk;
    layers_.push_back({layer.linear("qkv", width, (heads.heads + 2 * heads.kv_heads) * heads.head_dim, std::nullopt),
                       layer.linear("out", heads.heads * heads.head_dim, width, std::nullopt, use),
                       layer.linear("gate_up", width, 2 * mlp, std::nullopt, use),
                       layer.linear("down", mlp, width, std::nullopt, use)});
  }
}

Encoding Gemma::forward(const Tensor& tokens, std::span<const Tensor> modulations,
                        const std::shared_ptr<const Layout>& layout, const Context& context,
                        std::span<const Rows> output_rows, const LayerRunner& runner) const {
  Encoding encoding{.rows = layout->rows};
  Tensor x = tokens;
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    Tensors inputs{x, modulations[2 * i], modulations[2 * i + 1]};
    for (const KeyValues& piece : context.layer(i)) inputs.insert(inputs.end(), {piece.keys, piece.values});
    std::optional<std::vector<Rows>> kept;
    if (i + 1 == layers_.size()) kept.emplace(output_rows.begin(), output_rows.end());

    const Tensors outputs = run_layer(
        runner, [this, i, layout, kept](const Tensors& in) { return forward(layers_[i], in, *layout, kept); }, inputs);
    encoding.layers.push_back({outputs[keys_out], outputs[values_out]});
    x = outputs.size() > tokens_out ? outputs[tokens_out] : Tensor();
  }
  if (x.defined()) encoding.outputs = rms_norm(x, modulations.back(), at::kFloat);
  return encoding;
}

Tensors Gemma::forward(const Layer& layer, const Tensors& inputs, const Layout& layout,
                       const std::optional<std::vector<Rows>>& kept) const {
  Tensor x = inputs[tokens_in];
  const auto [queries, own] = split_and_rotate((*layer.qkv)(rms_norm(x, inputs[attention_modulation], type_)),
                                               heads_.heads, heads_.kv_heads, layout.rotation);
  std::vector<KeyValues> seen;
  for (std::size_t i = first_context; i < inputs.size(); i += 2) seen.push_back({inputs[i], inputs[i + 1]});
  if (layout.slots.defined()) {
    seen[0].keys.index_copy_(0, layout.slots, own.keys);
    seen[0].values.index_copy_(0, layout.slots, own.values);
  } else {
    seen.push_back(own);
  }
  if (kept && kept->empty()) return {own.keys, own.values};

  Tensor attended = attention(queries, seen, layout.plan);
  if (kept) {
    x = take_rows(x, *kept);
    attended = take_rows(attended, *kept);
  }
  x = add_update(x, (*layer.out)(attended), inputs[attention_modulation]);
  x = add_update(x,
                 (*layer.down)(layer.gate_up->activated(rms_norm(x, inputs[mlp_modulation], type_), Activation::geglu)),
                 inputs[mlp_modulation]);
  return {own.keys, own.values, x};
}

}  // namespace tvla
