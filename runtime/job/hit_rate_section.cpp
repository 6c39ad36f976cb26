#include <set>

#include "runtime/job/sections.h"

namespace troupe {

std::vector<size_t> read_top_ks(const Setting& top_k) {
  constexpr size_t kMostKs = 100;
  std::set<size_t> ks;
  for (const Setting& k : top_k.one_or_more()) ks.insert(k.whole(1, 1'000'000'000));
  if (ks.empty() || ks.size() > kMostKs) top_k.refuse("must be from 1 to 100 numbers");
  return {ks.begin(), ks.end()};
}

void read_hit_rate(const Setting& in, Job& job) {
  in.allow({"items", "item_ids", "queries", "query_ids", "truth", "exclude", "top_k", "metric",
            "device", "memory"});
  for (const char* key : {"items", "truth", "top_k", "metric"}) {
    if (!in[key].is_given()) in[key].refuse("is missing");
  }
  if (in["query_ids"].is_given() && !in["queries"].is_given())
    in["query_ids"].refuse("needs `queries`");
  HitRate& settings = job.hit_rate.emplace();
  settings.files = {in["items"].paths(),     in["item_ids"].paths(), in["queries"].paths(),
                    in["query_ids"].paths(), in["truth"].paths(),    in["exclude"].paths()};
  in["metric"].read_choice(settings.similarity, {"ip", "l2", "cosine"});
  job.eval.top_ks = read_top_ks(in["top_k"]);
  in["memory"].read_bytes(job.eval.memory_bytes);
  read_devices(in["device"], job.train);
  job.train.epochs = 0;
}

}  // namespace troupe
