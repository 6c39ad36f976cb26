#pragma once

#include <fmt/format.h>

#include <numeric>
#include <random>

#include "tests/apps/command.h"

namespace troupe::testing {

/// Users fall into 10 clubs, and each takes 12 of its club's 20 items.
class Recommender : public SmallJob {
 protected:
  Recommender() {
    write_log("log.csv", 0, 200);
    write_job("{two_tower: {width: 16, user: {history: 5}, temperature: 0.2}}");
  }

  void write_log(const std::string& name, int first_user, int users) {
    std::string text = "user,item,club,tags,price,clicked\n";
    for (int user = first_user; user < first_user + users; ++user) {
      std::vector<int> indices(20);
      std::ranges::iota(indices, 0);
      std::ranges::shuffle(indices, random);
      for (const int index : std::span(indices).first(12)) {
        const int club = user % 10;
        text += fmt::format("\"user, {}\",{},c{},t{}|x{},{},{}\n", user,
                            (uint64_t{1} << 63U) + club * 20 + index, club, club, index % 3,
                            index == 0 ? "" : std::to_string(index),
                            (index % 3 == club % 3) != (random() % 10 == 0) ? 1 : 0);
      }
    }
    folder.write(name, text);
  }

  void write_job(const std::string& model) {
    job_file = folder.write("job.yaml",
                            "data: {format: csv, train: log.csv, test: {last: 2}, cache: cache}\n"
                            "train: {epochs: 8, batch_size: 128, device: cpu}\n"
                            "cluster: {threads: 1}\n"
                            "model: " +
                                model);
  }

  const std::string click =
      "model={click: {label: clicked, width: 8, features: [club, {column: tags, split: '|', pool: "
      "sum}], "
      "numbers: price, layers: [dense: 16, relu]}}";
  std::mt19937 random{1};
};

}  // namespace troupe::testing
