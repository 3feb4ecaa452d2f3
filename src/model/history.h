#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/config.h"
#include "core/random.h"
#include "model/prefix.h"

namespace tvla {

struct FlowSettings {
  std::vector<int> intervals;  ///< Frames, ascending; one decoder each. Empty if there is no flow loss.
  double weight = 1;           ///< Of the flow loss against the action loss.
  double huber_delta = 0.01;   ///< In image widths.
  int decoder_width = 256;
};

/// What a method needs of the model and of whoever gathers its frames.
struct HistoryNeeds {
  int reach = 0;                   ///< The most frames that `offsets` looks back.
  double tolerance = 1;            ///< How many frames an observation may be from the time asked for.
  std::optional<int> spacing;      ///< Frames between slots, where they are evenly spaced.
  std::optional<int> only_camera;  ///< If set, past moments need this camera's image alone, and no prompt.
  int queries = 0;                 ///< Rows of learned queries.
  int identities = 0;              ///< Rows of learned frame identities.
  FlowSettings flow;
};

/// A way of remembering: which past frames to look at, and the segments to make of them. It touches no tensor.
class History {
 public:
  virtual ~History() = default;

  const std::string& kind() const { return kind_; }
  /// The `history` section that makes this method again.
  const Json& settings() const { return settings_; }
  const HistoryNeeds& needs() const { return needs_; }

  /// When acting: how many frames back each past slot of the window lies, oldest first. The present follows them.
  /// `elapsed` counts frames since the history began.
  virtual std::vector<int> offsets(std::int64_t elapsed) const = 0;

  /// When training on `frame` of an episode of `length` frames: the frame in each slot of a window.
  /// The last slot is never empty, though it need not be `frame`. By default, the window that acting would use.
  virtual std::vector<std::optional<int>> draw_window(int frame, int length, RandomEngine& random) const;

  /// The window that acting would use at `frame`, for evaluation.
  std::vector<std::optional<int>> acting_window(int frame) const;

  /// The last slot of `window` is never empty. An image makes `patches` tokens.
  virtual Prefix build(const Window& window, int patches) const = 0;

 protected:
  HistoryNeeds needs_;

 private:
  friend std::shared_ptr<const History> read_history(const Config& section, std::span<const std::string> cameras);
  std::string kind_;
  Json settings_;
};

/// Makes the method that a `history` section names. `cameras` are the policy's, in the model's order.
std::shared_ptr<const History> read_history(const Config& section, std::span<const std::string> cameras);

/// Defining one at namespace scope, in a file of model/history/, makes `history.kind` accept a new method.
struct HistoryKind {
  using Factory = std::function<std::unique_ptr<History>(const Config&, std::span<const std::string> cameras)>;
  HistoryKind(std::string name, Factory make);
};

}  // namespace tvla
