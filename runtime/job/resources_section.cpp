// The keys that a job file shares with a manifest of IBM's FfDL.

#include <fmt/format.h>

#include "runtime/core/environment.h"
#include "runtime/job/sections.h"

namespace troupe {
namespace {

std::string text_or_empty(const Setting& setting) {
  return setting.is_given() ? setting.text() : "";
}

DataStore read_store(const Setting& in, size_t index) {
  in.allow({"id", "type", "training_data", "training_results", "connection"});
  const Setting connection = in["connection"];
  if (connection.is_given() && !connection.is_map()) connection.refuse("must be a map");
  const bool is_volume = in["type"].choice({"mount_cos", "s3_datastore", "mount_volume"}) == 2;
  DataStore store;
  std::filesystem::path root = "s3://";
  if (is_volume) {
    connection.allow({"type", "name", "path"});
    if (!connection["path"].is_given()) connection["path"].refuse("is missing");
    connection["path"].read(root);
  } else {
    try {
      connection.allow({"type", "auth_url", "region", "user_name", "password"});
    } catch (const InputError&) {
      // The usual message would show the key, and a mistyped line makes the password part of it.
      connection.refuse(
          "has a key other than type, auth_url, region, user_name and password; put a space after "
          "each colon, and the password in quotes");
    }
    store.access = {text_or_empty(connection["auth_url"]), text_or_empty(connection["region"]),
                    text_or_empty(connection["user_name"]), text_or_empty(connection["password"]),
                    password_variable(index)};
    if (store.access.secret.empty())
      store.access.secret = variable(password_variable(index)).value_or("");
    if (store.access.endpoint.find_first_of("@?") != std::string::npos)
      connection["auth_url"].refuse("cannot hold a name or a password, nor a query");
  }
  for (const auto& [key, place] :
       {std::pair{"training_data", &store.data}, {"training_results", &store.results}}) {
    in[key].allow({"container"});
    if (in[key].is_given()) *place = root / in[key]["container"].text();
  }
  return store;
}

/// What follows $NAME or ${NAME}, if `path` starts with that.
std::optional<std::string> after_variable(const std::string& path, const std::string& name) {
  for (const std::string& mention : {"$" + name, "${" + name + "}"}) {
    if (path == mention || path.starts_with(mention + "/")) return path.substr(mention.size());
  }
  return {};
}

void expand_in(Document& document, const std::string& name,
               const std::optional<std::string>& value) {
  for (Document& child : document.children) expand_in(child, name, value);
  const auto rest = after_variable(document.text, name);
  if (!rest) return;
  if (!value)
    throw InputError("{}: {} is set neither by data_stores nor in the environment", document.origin,
                     name);
  document.text = *value + *rest;
}

/// A variable stays in the document, so that a run that is repeated gets a folder of its own.
void read_events_folder(const Setting& in, Job& job) {
  in.allow({"type", "in", "image_tag", "line_lookahead", "eventTypes", "groups"});
  if (in["type"].is_given() &&
      in["type"].choice({"tensorboard", "regex_extractor", "emetrics_file"}) != 0) {
    job.notes.push_back(fmt::format(
        "evaluation_metrics of type {} is unused; the metrics go to metrics.jsonl and tensorboard/",
        in["type"].text()));
    return;
  }
  if (!in["in"].is_given()) return;
  const std::string state = variable("JOB_STATE_DIR").value_or(".");
  for (const auto& [name, usual] : {std::pair<const char*, std::string>{"JOB_STATE_DIR", "."},
                                    {"LOG_DIR", state + "/logs"},
                                    {"RESULT_DIR", "."}}) {
    const auto rest = after_variable(in["in"].text(), name);
    if (!rest) continue;
    const std::filesystem::path given = variable(name).value_or(usual);
    job.events_folder =
        (given == "." || given == "./logs" ? given : absolute(given)).string() + *rest;
    return;
  }
  if (in["in"].text().starts_with('$') || S3Path::is_one(in["in"].text()))
    in["in"].refuse(
        "must be a local folder, or start with $JOB_STATE_DIR, $LOG_DIR or $RESULT_DIR");
  in["in"].read(job.events_folder);
}

/// FfDL counts the parameter servers among the learners. The document keeps only cluster.workers.
void read_learners(Document& document, ClusterSettings& cluster) {
  const Setting root(&document, "", document.origin);
  if (!root.has("learners")) return;
  const int learners = root["learners"].whole(1, ClusterSettings::kMaxWorkers);
  if (learners > 1 && learners <= cluster.shards)
    root["learners"].refuse(fmt::format("leaves no worker beside the {} shards", cluster.shards));
  const int workers = std::max(learners - cluster.shards, 1);
  const Document* named =
      root["cluster"].has("workers") ? document.child("cluster")->child("workers") : nullptr;
  const bool overrides = document.child("learners")->is_override();
  if (named == nullptr || (overrides && !named->is_override())) {
    cluster.workers = workers;
    override_setting(document, fmt::format("cluster.workers={}", workers));
  } else if (cluster.workers != workers && overrides == named->is_override()) {
    root["learners"].refuse(fmt::format("means {} workers and {} shards, but cluster.workers is {}",
                                        workers, cluster.shards, cluster.workers));
  }
  document.remove("learners");
}

void note_unused(Document& document, Job& job) {
  const Setting root(&document, "", document.origin);
  if (root.has("framework")) {
    if (!root.has("model") && !root.has("hit_rate")) {
      root["framework"].refuse(
          "names another program, which Troupe does not run; add the sections `model`, `data` and "
          "`train`, as `troupe init` writes them");
    }
    job.notes.emplace_back("`framework` is unused: Troupe trains the job's `model` itself");
    // Its command line may hold anything.
    document.remove("framework");
  }
  for (const char* key : {"gpu_type", "storage"}) {
    if (root.has(key)) job.notes.push_back(fmt::format("`{}` is unused", key));
  }
}

}  // namespace

std::string password_variable(size_t store) {
  return fmt::format("TROUPE_STORE_{}_PASSWORD", store);
}

void read_resources(Document& document, Job& job) {
  const Setting root(&document, "", document.origin);
  note_unused(document, job);
  read_learners(document, job.cluster);
  read_events_folder(root["evaluation_metrics"], job);
  Resources& resources = job.resources;
  root["cpus"].read(resources.cpus, {.most = 4096, .excludes_least = true});
  root["gpus"].read(resources.gpus, 0, 64);
  if (root.has("memory")) root["memory"].read_bytes(resources.memory_bytes.emplace());
  for (const Setting& store : root["data_stores"].items())
    job.stores.push_back(read_store(store, job.stores.size()));

  for (const auto& [name, place] :
       {std::pair{"DATA_DIR", &DataStore::data}, {"RESULT_DIR", &DataStore::results}}) {
    const auto store = std::ranges::find_if(
        job.stores, [member = place](const DataStore& one) { return !(one.*member).empty(); });
    for (Document& section : document.children) {
      if (section.key == "data" || section.key == "hit_rate" || section.key == "train")
        expand_in(section, name, store == job.stores.end() ? variable(name) : (*store).*place);
    }
  }
  Document* stores = document.child("data_stores");
  for (size_t index = 0; index < job.stores.size(); ++index) {
    if (Document* connection = stores->children[index].child("connection"))
      connection->remove("password");
  }
}

void apply_gpus(const Setting& root, Job& job) {
  if (root.has("gpus") && job.resources.gpus == 0)
    std::ranges::replace(job.train.devices, DeviceChoice::automatic, DeviceChoice::cpu);
}

}  // namespace troupe
