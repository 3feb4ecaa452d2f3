# StreamPI on LIBERO (arXiv 2608.26067). The gaps are drawn as the paper describes; the authors' code holds them at 5,
# which is `history.jitter: 0`. Their cache is `history.cache: flush`. `supervise: every_unit` learns more from a pass.
extends: recipes/libero
history: {kind: stream, frames: 5, gap: 5, jitter: 2, supervise: newest}
train: {micro_batch: 4}
