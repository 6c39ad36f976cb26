#include <troupe/main.h>

#include <CLI/CLI.hpp>

#include "apps/commands.h"
#include "runtime/core/failure.h"
#include "runtime/job/job.h"
#include "runtime/store/s3_client.h"

namespace troupe {
namespace {

std::string refuse_s3(const std::string& path) {
  return S3Path::is_one(path) ? "this command writes only to local files" : "";
}

/// The command line, with what its commands share.
struct CommandLine {
  CLI::App app;
  const Extensions& extensions;
  int status = 0;
};

/// Adds a command. When it is chosen, the status is what `command` returns for its options.
template <class Options, class... More>
std::pair<CLI::App*, Options*> add_command(CommandLine& line, const std::string& name,
                                           const std::string& summary,
                                           int (*command)(const Options&, const More&...)) {
  const auto options = std::make_shared<Options>();
  CLI::App* added = line.app.add_subcommand(name, summary);
  added->callback([&line, command, options] {
    line.status = command(*options, static_cast<const More&>(line.extensions)...);
  });
  return {added, options.get()};
}

void add_last_checkpoint_flag(CLI::App& command, bool& accepts_failed_run) {
  command.add_flag(kLastCheckpointFlag, accepts_failed_run,
                   "Use the run's last checkpoint even if the run failed");
}

void add_overrides(CLI::App& command, std::vector<std::string>& overrides) {
  command.add_option("--set", overrides, "Change a setting of the job; may be repeated")
      ->type_name("KEY.PATH=YAML")
      ->allow_extra_args(false);
}

/// The options of all commands that run a job.
void add_run_options(CLI::App& command, RunOptions& options) {
  CLI::Option* out =
      command.add_option("--out", options.out, "The run's folder (default: a new one under runs/)");
  out->check([](const std::string& path) { return path.empty() ? "the path is empty" : ""; });
  command.add_option("--mode", options.mode, "How the nodes run (default: threads)")
      ->check(CLI::IsMember({"threads", "processes", "simulate"}));
  add_overrides(command, options.overrides);
  command.add_flag("--resume", options.resume, "Go on from the checkpoint in --out, if it has one")
      ->needs(out);
}

void add_run(CommandLine& line) {
  const auto [run, options] = add_command(line, "run", "Train a job on this machine", run_command);
  run->add_option("job", options->job_file, "The job file")->required();
  add_run_options(*run, *options);
  run->add_flag("--timeline", options->timeline, "Write timeline.json, which Perfetto opens");
  run->footer(
      "Example: troupe run examples/fashion-mnist.yaml --out runs/first --set train.epochs=2");
}

void add_job_file_commands(CommandLine& line) {
  const auto [init, wanted] = add_command(line, "init", "Write a commented job file", init_command);
  init->add_option("kind", wanted->kind, "Of model")
      ->check(CLI::IsMember(job_templates()))
      ->capture_default_str();
  init->add_option("file,--out", wanted->file, "A new file, or - for standard output")
      ->capture_default_str();
  init->footer("Example: troupe init two-tower shop.yaml");

  const auto [validate, options] = add_command(
      line, "validate", "Check a job and its data; show its layers, placement and memory",
      validate_command);
  validate->add_option("job", options->job_file, "The job file")->required();
  add_overrides(*validate, options->overrides);
  validate->footer("Example: troupe validate examples/fashion-mnist.yaml --set cluster.shards=2");
}

void add_report_commands(CommandLine& line) {
  const auto [check, checked] = add_command(
      line, "check", "Apply checks to a run, or to any TensorBoard folder", check_command);
  check->add_option("folder", checked->folder, "The run's folder, or one with event files")
      ->required();
  check->add_option("--checks", checked->checks_file,
                    "A YAML file with `checks` (default: the run's own)");
  check->add_option("--out", checked->out, "A folder for report.md, report.html and junit.xml")
      ->check(refuse_s3);
  check->footer("Example: troupe check runs/first --checks release.yaml");

  const auto [report, options] = add_command(
      line, "report", "Report on a run, or compare several: as HTML, and print Markdown",
      report_command);
  report->add_option("runs", options->folders, "The runs' folders")->required();
  report
      ->add_option("--out", options->out,
                   "The page (default: report.html of one run, else comparison.html)")
      ->check(refuse_s3);
  report->footer("Example: troupe report runs/first runs/second");
}

void add_hit_rate(CommandLine& line) {
  const auto [command, options] =
      add_command(line, "hit-rate", "Find the exact hit rate of any embeddings", hit_rate_command);
  auto& settings = options->settings;
  command->add_option("--items", settings["items"], "The items' vectors: EasyRec's table, or NPY")
      ->required();
  command
      ->add_option("--truth", settings["truth"],
                   "EasyRec's table; with --queries, lines of `query item item ...`")
      ->required();
  command
      ->add_option("--top-k", options->top_ks, "How many items a vector retrieves, as 50 or 10,50")
      ->required()
      ->delimiter(',')
      ->check(CLI::Range(1, 1'000'000'000));
  command->add_option("--metric", settings["metric"], "ip, l2 or cosine")->required();
  command->add_option("--item-ids", settings["item_ids"],
                      "The ids of NPY items (default: row numbers)");
  command->add_option("--queries", settings["queries"],
                      "The queries' vectors, in a format of --items");
  command->add_option("--query-ids", settings["query_ids"], "The ids of NPY queries");
  command->add_option("--exclude", settings["exclude"],
                      "Lines of `query item item ...` to leave out");
  command->add_option("--device", settings["device"], "auto, cpu or cuda");
  command->add_option("--memory", settings["memory"],
                      "For the items that a worker keeps (default: 1GiB)");
  command->add_option("--workers", options->cluster["workers"],
                      "How many share the queries (default: 2)");
  add_run_options(*command, options->run);
  command->footer(
      "Example: troupe hit-rate --items items.tsv --truth truth.tsv --top-k 20,50 --metric ip "
      "--out scored");
}

void add_export(CommandLine& line) {
  const auto [command, options] =
      add_command(line, "export", "Write a run's model as ONNX, or its embeddings", export_command);
  command->add_option("run", options->run_folder, "The run's folder")->required();
  command->add_option("--onnx", options->onnx, "A new file for the model")->check(refuse_s3);
  command
      ->add_option("--embeddings,--out", options->embeddings,
                   "A new folder for a recommender's embeddings")
      ->check(refuse_s3);
  command->add_option("--format", options->format, "That of the embeddings")
      ->check(CLI::IsMember({"easyrec", "npy"}))
      ->capture_default_str();
  add_last_checkpoint_flag(*command, options->accepts_failed_run);
  command->footer("Example: troupe export runs/first --onnx model.onnx");
}

void add_predict(CommandLine& line) {
  const auto [command, options] = add_command(
      line, "predict", "Run an ONNX file, or a run's model, on new data", predict_command);
  command->add_option("model", options->model, "The file, or the run's folder")->required();
  command->add_option("--input", options->inputs, "One for each of the model's inputs")
      ->type_name("NAME=FILE.npy");
  command->add_option("--out", options->out, "The folder for output_0.npy, output_1.npy, ...")
      ->required()
      ->check(refuse_s3);
  command->add_option("--device", options->device)
      ->check(CLI::IsMember({"cpu", "cuda"}))
      ->capture_default_str();
  add_last_checkpoint_flag(*command, options->accepts_failed_run);
  command->footer("Example: troupe predict model.onnx --input input=images.npy --out scores");
}

void add_recommend(CommandLine& line) {
  const auto [command, options] = add_command(
      line, "recommend", "List users' top items, by a two-tower model", recommend_command);
  command->add_option("run", options->run_folder, "The run's folder")->required();
  CLI::Option* user = command->add_option("--user", options->users, "A user's id; may be repeated")
                          ->allow_extra_args(false);
  command->add_flag("--all")->description("All users, which is the default")->excludes(user);
  command->add_option("--top-k", options->top_k, "How many items each gets")
      ->check(CLI::Range(1, 1'000'000'000))
      ->capture_default_str();
  command->add_flag("--include-seen", options->includes_seen,
                    "Also list items that the user already has");
  command->add_option("--out", options->out, "A new file for the table (default: standard output)")
      ->check(refuse_s3);
  add_last_checkpoint_flag(*command, options->accepts_failed_run);
  command->footer("Example: troupe recommend runs/first --user 42 --top-k 5");
}

std::map<std::string, Role> role_names() {
  std::map<std::string, Role> roles;
  for (const char* name : kRoleNames) roles.emplace(name, static_cast<Role>(roles.size()));
  return roles;
}

void add_security(CLI::App& command, SecurityOptions& options) {
  CLI::Option* key =
      command.add_option("--key", options.key_file, "The job's key file, from troupe keygen");
  command
      .add_flag("--insecure", options.is_insecure,
                "Use no key: anyone on the network can read and change the job")
      ->excludes(key);
}

void add_node(CommandLine& line) {
  const auto [node, options] =
      add_command(line, "node", "Run one node of a job on many hosts", node_command);
  node->add_option("job", options->run.job_file, "The job file")->required();
  const auto take_role = [&role = options->role](const std::string& name) {
    role = role_names().at(name);
  };
  CLI::Option* role = node->add_option_function<std::string>("--role", take_role,
                                                             "By default, the launcher decides")
                          ->check(CLI::IsMember({"coordinator", "shard", "worker"}));
  node->add_option("--index", options->index, "By default, the lowest that is free")
      ->check(CLI::Range(0, ClusterSettings::kMaxWorkers - 1))
      ->needs(role);
  node->add_option("--coordinator", options->coordinator, "Where it is")->type_name("HOST:PORT");
  add_security(*node, options->security);
  node->add_option(
      "--out", options->run.out,
      "The run's folder, shared with the shards, or an s3:// path. A job in it is resumed");
  node->add_option("--bind", options->bind, "Where to listen")->type_name("HOST[:PORT]");
  node->add_option("--advertise", options->advertise, "Where the others reach this node")
      ->type_name("HOST[:PORT]");
  add_overrides(*node, options->run.overrides);
  node->footer(
      "Example: troupe node job.yaml --role worker --coordinator host1:29500 --key job.key");
}

void add_cluster_commands(CommandLine& line) {
  const auto [keygen, file] =
      add_command(line, "keygen", "Make the key that a job's nodes share", keygen_command);
  keygen->add_option("file", *file, "A new file")->required();
  keygen->footer("Example: troupe keygen job.key");

  const auto [show, shown] =
      add_command(line, "status", "Show a running job's nodes, rates and metrics", status_command);
  show->add_option("--coordinator", shown->coordinator, "Where it is")
      ->type_name("HOST:PORT")
      ->required();
  add_security(*show, shown->security);
  show->add_flag("--json", shown->is_json, "Print JSON");
  show->footer("Example: troupe status --coordinator host1:29500 --key job.key");

  const auto [launch, options] = add_command(
      line, "launch", "Print an sbatch script or Kubernetes manifests for a job", launch_command);
  launch->add_option("scheduler", options->scheduler)
      ->required()
      ->check(CLI::IsMember({"slurm", "kubernetes"}));
  launch->add_option("job", options->job_file, "The job file")->required();
  launch->add_option("--key", options->key_file, "The key file (default: NAME.key)");
  launch->add_option("--out", options->out,
                     "The run's folder, or an s3:// path (default: a new one for each launch)");
  launch->add_option("--image", options->image, "For Kubernetes")->capture_default_str();
  launch->add_option("--volume", options->volume, "For Kubernetes: a claim to mount at /data");
  add_overrides(*launch, options->overrides);
  launch->footer("Example: troupe launch slurm job.yaml --key job.key --out /shared/run | sbatch");
}

void add_child(CommandLine& line) {
  const auto [child, options] = add_command(line, "child", "", child_command);
  child->group("");
  child->add_option("role", options->name.role)
      ->required()
      ->transform(CLI::CheckedTransformer(role_names()));
  child->add_option("index", options->name.index)->required();
  child->add_option("--out", options->out)->required();
  child->add_option("--sockets", options->sockets)->required();
  child->add_option("--identity", options->identity)->required();
  child->add_option("--parent", options->parent)->required();
  child->add_flag("--timeline", options->timeline);
}

void add_eval(CommandLine& line) {
  const auto [eval, options] =
      add_command(line, "eval", "Score a run's model, as JSON", eval_command);
  eval->add_option("run", options->run_folder, "The run's folder")->required();
  add_overrides(*eval, options->overrides);
  add_last_checkpoint_flag(*eval, options->accepts_failed_run);
  eval->footer("Example: troupe eval runs/first --set data.dir=other-data");
}

void add_sweep(CommandLine& line) {
  const auto [sweep, options] =
      add_command(line, "sweep", "Simulate a job on clusters of several sizes", sweep_command);
  sweep->add_option("job", options->job_file, "The job file")->required();
  sweep->add_option("--workers", options->workers, "Numbers of workers")
      ->check(CLI::Range(1, ClusterSettings::kMaxWorkers))
      ->delimiter(',')
      ->capture_default_str();
  sweep->add_option("--shards", options->shards, "Numbers of shards")
      ->check(CLI::Range(1, ClusterSettings::kMaxShards))
      ->delimiter(',')
      ->capture_default_str();
  sweep->add_option("--steps", options->steps, "How many steps each worker takes")
      ->check(CLI::Range(1, 100'000))
      ->capture_default_str();
  sweep->add_option("--out", options->out, "Where sweep.md and sweep.svg go (default: under runs/)")
      ->check(refuse_s3);
  add_overrides(*sweep, options->overrides);
  sweep->footer(
      "Example: troupe sweep examples/mnist.yaml --workers 4,16,64 --shards 1,4 --set "
      "simulate.step_ms=20");
}

}  // namespace

int main(int argc, char** argv, const Extensions& extensions) {
  CommandLine line{CLI::App("Trains models on parameter servers.", program_invocation_short_name),
                   extensions};
  CLI::App& app = line.app;
  app.set_version_flag("--version", "troupe " TROUPE_VERSION);
  app.require_subcommand(1);
  add_run(line);
  add_job_file_commands(line);
  add_report_commands(line);
  add_node(line);
  add_cluster_commands(line);
  add_child(line);
  add_eval(line);
  add_hit_rate(line);
  add_export(line);
  add_predict(line);
  add_recommend(line);
  add_sweep(line);
  app.add_subcommand("doctor", "Show the hardware and libraries that were found")
      ->footer("Example: troupe doctor")
      ->callback([&] { line.status = doctor_command(); });
  try {
    app.parse(argc, argv);
    return line.status;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : Failure::kBadInputStatus;
  } catch (const std::exception& error) {
    const Failure failure = Failure::from(error);
    std::cerr << "error: " + failure.message + "\n";
    return failure.exit_status();
  }
}

}  // namespace troupe
