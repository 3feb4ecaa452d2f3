#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace tvla {

/// The caller's name for one fitted image: in training, its row in the batch's images.
using ImageId = std::int64_t;
using Prompt = std::vector<std::int32_t>;

/// What was seen and said at one time.
struct Moment {
  std::vector<std::optional<ImageId>> images;  ///< One per camera, in the model's order.
  Prompt prompt;
};

/// The moments that a history method asked for, oldest first. One that does not exist is left empty.
using Window = std::vector<std::optional<Moment>>;

/// Tokens that attend to each other: the images' patches, then the prompt, then the query.
struct Segment {
  std::vector<ImageId> images;
  Prompt prompt;
  std::optional<int> query;     ///< A row of the learned queries.
  std::optional<int> identity;  ///< A row of the learned frame identities, added to every token.
  std::int64_t position = 0;    ///< Of the first token.
  bool causal = false;          ///< A token sees only the earlier tokens of its own segment.
  std::vector<int> sees;        ///< The earlier segments that it sees too.

  std::int64_t length(int patches) const { return std::ssize(images) * patches + std::ssize(prompt) + (query ? 1 : 0); }
  bool operator==(const Segment&) const = default;
};

/// A segment of action tokens. Nothing else sees it.
struct Readout {
  int moment = 0;  ///< The slot of the window whose actions these are.
  std::int64_t position = 0;
  std::vector<int> sees;
};

/// Asks for the flow from a past frame to the present.
struct FlowProbe {
  int interval = 0;  ///< An index into FlowSettings::intervals.
  int moment = 0;    ///< The slot of the window that holds the past frame.
  int frame = 0;     ///< That frame's segment.
  int query = 0;     ///< The query's segment.
};

/// Segments and who sees whom. This is all that the model knows of a history method.
struct Prefix {
  std::vector<Segment> segments;
  std::vector<Readout> readouts;  ///< Oldest first; when acting, only the last is used.
  std::vector<FlowProbe> probes;

  /// Appends a segment and returns its index.
  int add(Segment segment) {
    segments.push_back(std::move(segment));
    return static_cast<int>(segments.size()) - 1;
  }
};

/// pi0.5's whole prefix: the cameras that are present, then the prompt.
inline Segment unit_of(const Moment& moment) {
  Segment unit{.prompt = moment.prompt};
  for (const std::optional<ImageId>& image : moment.images) {
    if (image) unit.images.push_back(*image);
  }
  return unit;
}

/// How many of the leading segments are made of the window's past moments.
inline int count_past_segments(const Prefix& prefix, const Window& window) {
  const auto is_past = [&](const Segment& segment) {
    return !segment.images.empty() && std::any_of(window.begin(), window.end() - 1, [&](const auto& moment) {
      return moment && std::ranges::count(moment->images, segment.images[0]) > 0;
    });
  };
  return static_cast<int>(std::ranges::find_if_not(prefix.segments, is_past) - prefix.segments.begin());
}

}  // namespace tvla
