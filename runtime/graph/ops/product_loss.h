#pragma once

namespace troupe {

/// Made only by fusion: the cross-entropy of the scores a * transpose(b) + bias, and its gradients.
/// The scores, which are far larger than all of these, are never stored.
/// (a [N, D], b [K, D], f32 bias [K], i32 classes [N], f32 dlosses [N]) -> (f32 losses [N], da, db)
struct ProductLoss {};

}  // namespace troupe
