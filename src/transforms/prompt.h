#pragma once

#include <memory>
#include <span>
#include <string>

#include "model/prefix.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace tvla {

struct PromptFormat {
  bool state = true;     ///< "Task: <task>, State: <bins>;\nAction: " if true, else the task and a newline.
  int pad_state_to = 0;  ///< LeRobot 0.4 wrote 32 bins, whatever the robot.
  int max_tokens = 200;
};

/// A SentencePiece model. Copies share it, and any thread may use it.
class Tokenizer {
 public:
  /// `model` is the contents of a .model file; `source` names it in errors.
  Tokenizer(std::string model, std::string_view source);

  const std::string& model() const { return *model_; }
  int vocabulary() const;

  /// `state` is normalised. The prompt starts with BOS, and is neither padded nor cut.
  Prompt prompt(std::string_view instruction, std::span<const double> state, const PromptFormat& format) const;

  /// Rejects an instruction that is empty, has unknown pieces, or would pass `max_tokens` for any value of the state.
  void check(std::string_view instruction, std::size_t state_width, const PromptFormat& format) const;

 private:
  std::shared_ptr<const std::string> model_;
  std::shared_ptr<const sentencepiece::SentencePieceProcessor> processor_;
  std::vector<int> bin_tokens_;  // how many each bin takes, from -1 up
};

}  // namespace tvla
