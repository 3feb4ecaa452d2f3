#include "ops/cpu/attention.h"

#include "ops/cpu/matmul.h"
#include "ops/cpu/memory.h"

namespace tvla::cpu {
namespace {

constexpr std::int64_t kScoresPerTile = 1 << 17;  // 512 KiB, which stays in a core's own cache
constexpr std::int64_t kScoreAlignment = 32;

/// Some query rows of one block against one head of its keys. Where all heads share one key head, each token gives
/// `fold` rows, one for each query head, so the keys are read once for all of them.
struct Tile {
  const AttentionBlock* block;
  std::int64_t head;
  Rows rows;  // within the block
};

std::int64_t key_count(const AttentionBlock& block) {
  std::int64_t count = 0;
  for (const Rows& run : block.keys) count += run.count;
  return count;
}

class Attention {
 public:
  Attention(const Tensor& queries, std::span<const KeyValues> pieces)
      : queries_(queries),
        pieces_(pieces),
        heads_(queries.size(1)),
        head_dim_(queries.size(2)),
        fold_(pieces[0].keys.size(1) == 1 && queries.is_contiguous() ? heads_ : 1),
        operands_(queries.scalar_type() == at::kFloat ? Operands::f32 : Operands::bf16),
        result_(recycled_tensor({queries.size(0), heads_ * head_dim_}, queries.scalar_type())) {}

  Tensor operator()(const AttentionPlan& plan) const {
    std::vector<Tile> tiles;
    std::int64_t multiplications = 0;
    for (const AttentionBlock& block : plan.blocks()) {
      const std::int64_t rows = block.queries.count * fold_;
      const std::int64_t scores = rows * key_count(block);
      const std::int64_t parts =
          std::max(scores / kScoresPerTile + 1, fold_ > 1 && scores > kScoresPerTile / 8 ? at::get_num_threads() : 1L);
      const std::int64_t height = (rows + parts - 1) / parts;
      for (std::int64_t head = 0; head < heads_ / fold_; ++head) {
        for (std::int64_t row = 0; row < rows; row += height)
          tiles.push_back({&block, head, {row, std::min(height, rows - row)}});
      }
      multiplications += 2 * scores * heads_ / fold_ * head_dim_;
    }
    for_tasks(std::ssize(tiles), multiplications, [&](std::int64_t task) { compute(tiles[task]); });
    return result_;
  }

 private:
  /// Calls `visit(rows, stride, count, column)` for each run of the tile's keys or values; a run lies within one piece.
  template <typename Visit>
  void for_runs(const Tile& tile, Tensor KeyValues::* part, const Visit& visit) const {
    std::int64_t column = 0;
    for (const Rows& run : tile.block->keys) {
      std::int64_t row = run.begin;
      const KeyValues* piece = pieces_.data();
      while (row >= piece->keys.size(0)) row -= piece++->keys.size(0);
      const Tensor& heads = piece->*part;
      visit((values_of(heads) + (row * heads.stride(0) + tile.head * heads.size(1) / heads_ * heads.stride(1))).data,
            heads.stride(0), run.count, column);
      column += run.count;
    }
  }

  void compute(const Tile& tile) const {
    const AttentionBlock& block = *tile.block;
    const std::int64_t rows = tile.rows.count;
    const std::int64_t keys = key_count(block);
    const std::int64_t stride = (keys + kScoreAlignment - 1) / kScoreAlignment * kScoreAlignment;
    thread_local Workspace workspace;
    auto* const scores = workspace.get<float>(rows * (2 * stride + head_dim_ + 1));
    float* const sums = scores + 2 * rows * stride;
    float* const totals = sums + rows * head_dim_;
    const Values weights(scores + rows * stride, operands_ == Operands::bf16);

    const std::int64_t first_row = block.queries.begin * fold_ + tile.rows.begin;
    const std::int64_t query_stride = queries_.stride(0) / fold_;
    const Values queries = values_of(queries_) + (first_row * query_stride + tile.head * queries_.stride(1));
    for_runs(tile, &KeyValues::keys,
             [&](const void* run, std::int64_t run_stride, std::int64_t count, std::int64_t column) {
               Product{operands_, rows, count, head_dim_, query_stride, run_stride, stride, true}(queries.data, run,
                                                                                                  scores + column);
             });
    for (std::int64_t i = 0; i < rows; ++i) {
      const std::int64_t hidden = block.causal ? block.queries.count - 1 - (tile.rows.begin + i) / fold_ : 0;
      totals[i] = simd().exponentials(scores + i * stride, 1 / std::sqrt(static_cast<float>(head_dim_)),
                                      weights + i * stride, keys - hidden);
      std::memset((weights + (i * stride + keys - hidden)).data, 0, hidden * size_of(operands_));
    }
    for_runs(tile, &KeyValues::values,
             [&](const void* run, std::int64_t run_stride, std::int64_t count, std::int64_t column) {
               Product{operands_, rows, head_dim_, count, stride, run_stride, head_dim_, false, column > 0}(
                   (weights + column).data, run, sums);
             });
    for (std::int64_t i = 0; i < rows; ++i) {
      simd().scale(sums + i * head_dim_, 1 / totals[i],
                   values_of(result_) + ((first_row + i) * heads_ / fold_ + tile.head) * head_dim_, head_dim_);
    }
  }

  const Tensor& queries_;
  std::span<const KeyValues> pieces_;
  std::int64_t heads_;
  std::int64_t head_dim_;
  std::int64_t fold_;
  Operands operands_;
  Tensor result_;
};

}  // namespace

Tensor attention(const Tensor& queries, std::span<const KeyValues> pieces, const AttentionPlan& plan) {
  if (queries.scalar_type() == at::kFloat || has_bf16()) return Attention(queries, pieces)(plan);
  std::vector<KeyValues> widened;
  for (const KeyValues& piece : pieces) widened.push_back({piece.keys.to(at::kFloat), piece.values.to(at::kFloat)});
  return Attention(queries.to(at::kFloat), widened)(plan).to(queries.scalar_type());
}

}  // namespace tvla::cpu
