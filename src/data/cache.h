#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace tvla {

/// Keeps the values used last, up to a budget for the sum of their `cost()`. Any thread may use it.
template <typename Value>
class Cache {
 public:
  explicit Cache(std::size_t budget) : budget_(budget) {}

  /// `load` returns a Value. It runs outside the lock, so two threads may load one key at once.
  template <typename Load>
  std::shared_ptr<const Value> get(const std::string& key, const Load& load) {
    std::unique_lock lock(mutex_);
    if (!positions_.contains(key)) {
      lock.unlock();
      auto value = std::make_shared<const Value>(load());
      lock.lock();
      if (!positions_.contains(key)) insert(key, std::move(value));
    }
    entries_.splice(entries_.begin(), entries_, positions_.at(key));
    return entries_.front().second;
  }

  void forget(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = positions_.find(key);
    if (found == positions_.end()) return;
    spent_ -= found->second->second->cost();
    entries_.erase(found->second);
    positions_.erase(found);
  }

 private:
  using Entries = std::list<std::pair<std::string, std::shared_ptr<const Value>>>;

  void insert(const std::string& key, std::shared_ptr<const Value> value) {
    spent_ += value->cost();
    while (spent_ > budget_ && !entries_.empty()) {
      spent_ -= entries_.back().second->cost();
      positions_.erase(entries_.back().first);
      entries_.pop_back();
    }
    entries_.emplace_front(key, std::move(value));
    positions_[key] = entries_.begin();
  }

  std::mutex mutex_;
  std::size_t budget_;
  std::size_t spent_ = 0;
  Entries entries_;  // the latest first
  std::unordered_map<std::string, typename Entries::iterator> positions_;
};

inline constexpr std::size_t kMegabyte = std::size_t{1} << 20;

}  // namespace tvla
