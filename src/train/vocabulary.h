#pragma once

#include <set>
#include <string>

namespace tvla {

/// Trains a small SentencePiece model in which the instructions' words are whole pieces, and returns its file's
/// contents. Like PaliGemma's, it keeps case and spaces and gives each digit a piece.
std::string learn_vocabulary(const std::set<std::string>& instructions);

}  // namespace tvla
