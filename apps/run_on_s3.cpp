#include "apps/run_job.h"
#include "runtime/checkpoint/catalogue.h"
#include "runtime/cluster/fallback_store.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/cluster/uploader.h"
#include "runtime/core/environment.h"
#include "runtime/store/local_store.h"

namespace troupe {
namespace {

/// A run that was killed before its first checkpoint may have uploaded only part of a catalogue.
void remove_catalogue_arrays(const RunFolder& folder) {
  for (const std::filesystem::path& catalogue :
       {folder.catalogue(), folder.inherited_catalogue()}) {
    const auto files = open_local_store(catalogue);
    for (const std::string& name : files->list()) {
      if (name.ends_with(".npy")) files->remove(name);
    }
  }
}

/// A shard on another host may have had to keep its part of the last checkpoint.
void require_uploaded(const Store& local, const Store& remote) {
  const std::vector<std::string> names = list_checkpoints(local);
  if (!names.empty() && names[0] == list_checkpoints(remote).at(0) &&
      !has_all_files(remote, open_checkpoint(local, names[0]).manifest))
    throw StoreUnavailable("S3 lacks a part of the last checkpoint");
}

}  // namespace

/// The run goes on in a local folder, which is uploaded as it changes. On many hosts the shards
/// write their checkpoints straight to S3.
int run_on_s3(Job job, RunOptions options, const RunSite& site) {
  const S3Path place = S3Path::parse(options.out);
  const S3Client client = client_for(job, place);
  if (!client.list(place / "").empty()) {
    if (client.list(place / "starts/").empty() && client.list(place / "job.resolved.yaml").empty())
      throw InputError("{} is not empty, and holds no run; choose another --out", place.text());
    if (!options.resume)
      throw InputError("{} is not empty; choose another --out, or go on with its run by --resume",
                       place.text());
  }
  const std::filesystem::path local = RunFolder::fresh(job.name).path();
  const auto expiration = variable("AWS_CREDENTIAL_EXPIRATION");
  if (expiration && variable("AWS_ACCESS_KEY_ID")) {
    site.console.warn(
        fmt::format("the credentials in the environment expire at {}, and cannot be renewed; use a "
                    "profile or a "
                    "role for a longer job",
                    *expiration));
  }
  const RunFolder folder(local);
  const auto uploaded_checkpoints = open_s3_store(client, place / "checkpoints");
  Remote remote{place.text()};
  if (site.coordinate) {
    remote.checkpoints = add_local_fallback(uploaded_checkpoints, absolute(folder.checkpoints()),
                                            site.console.warner());
  }
  std::optional<Uploader> uploader;
  int status = 0;
  try {
    download_folder(client, place, local, [&](const std::string& name) {
      return !site.coordinate || !name.starts_with("checkpoints/");
    });
    uploader.emplace(client, local, place, site.console.warner());
    if (list_checkpoints(*uploaded_checkpoints).empty()) remove_catalogue_arrays(folder);
    remote.upload = [&] { uploader->upload(); };
    options.out = local;
    status = run_in_folder(std::move(job), options, site, remote);
  } catch (const std::exception&) {
    uploader.reset();
    if (list_checkpoints(*open_local_store(folder.checkpoints())).empty()) {
      remove_all(local);
    } else {
      site.console.warn("the run so far is in " + absolute(local).string());
    }
    throw;
  }
  try {
    uploader->finish();
    if (site.coordinate)
      require_uploaded(*open_local_store(folder.checkpoints()), *uploaded_checkpoints);
  } catch (const std::system_error& error) {
    throw RunError(
        "{}; {}the results are in {}", error.what(),
        site.coordinate
            ? "each shard keeps what S3 refused of its checkpoints under the same path, and "
            : "",
        absolute(local).string());
  }
  remove_all(local);
  return status;
}

}  // namespace troupe
