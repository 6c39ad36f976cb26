# Finds the exact hit rate of embeddings that were trained anywhere.
# `troupe validate` checks this file, and `troupe run` runs it.
name: hit-rate

cluster:
  workers: 2                    # They share the queries.

hit_rate:
  items: items.tsv              # An id, a tab, and numbers joined by commas. Or NPY.
  truth: truth.tsv              # A query's id, its true items, its vectors, and their count.
  top_k: [20, 50]
  metric: ip                    # Or l2, cosine.

# checks:                       # If one fails, the exit status is 1.
#   hit_rate@50: {target: 0.2..}
