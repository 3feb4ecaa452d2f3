#include "train/gradient_sum.h"

#include "train/autograd.h"

namespace tvla {

GradientSum::GradientSum(const Weights& weights, const Ranks& ranks, std::int64_t bucket_size)
    : weights_(weights), ranks_(ranks), bucket_size_(bucket_size) {
  if (ranks.size() == 1) return;
  for (const Weights::Leaf& leaf : weights.leaves()) {
    on_gradient(leaf.tensor, [this, end = leaf.place.end()] {
      const std::scoped_lock lock(mutex_);
      awaited_.erase(end);
      send_complete_buckets();
    });
  }
}

void GradientSum::backward(const Tensor& loss) {
  if (ranks_.size() == 1) {
    loss.backward();
    return;
  }
  const Tensors reached = leaves_below({loss});
  for (const Weights::Leaf& leaf : weights_.leaves()) {
    const auto is_leaf = [&](const Tensor& each) { return each.is_same(leaf.tensor); };
    if (std::ranges::any_of(reached, is_leaf)) awaited_.insert(leaf.place.end());
  }
  unsent_ = weights_.plan().flat_size;
  loss.backward();
  awaited_.clear();
  send_complete_buckets();
  for (const auto& wait : std::exchange(transfers_, {})) wait();
}

void GradientSum::send_complete_buckets() {
  while (unsent_ > 0) {
    const std::int64_t begin = std::max<std::int64_t>(0, unsent_ - bucket_size_);
    if (!awaited_.empty() && *awaited_.rbegin() > begin) return;
    transfers_.push_back(ranks_.start_sum(weights_.gradients().slice(0, begin, unsent_)));
    unsent_ = begin;
  }
}

}  // namespace tvla
