#include "runtime/cluster/remote_files.h"

#include <fcntl.h>
#include <fnmatch.h>

#include <algorithm>

#include "runtime/core/range.h"
#include "runtime/store/local_store.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using Objects = std::vector<S3Client::Object>;

/// `skipped` letters of each key are left out of its file's name.
void download(const S3Client& client, const std::string& bucket, const Objects& objects,
              size_t skipped, const fs::path& to, const Intake::Listener& listener) {
  double total = 1;
  for (const S3Client::Object& object : objects) total += object.size;
  double done = 0;
  for (const S3Client::Object& object : objects) {
    const fs::path name = object.key.substr(skipped);
    if (name.is_absolute() || std::ranges::contains(name, ".."))
      throw InputError("{} cannot be the name of a file", S3Path{bucket, object.key}.text());
    // Some tools mark a folder by an empty object.
    if (!name.has_filename()) continue;
    fs::create_directories((to / name).parent_path());
    const File file(to / name, O_WRONLY | O_CREAT | O_TRUNC);
    client.download(bucket, object, [&](size_t offset, std::span<const std::byte> piece) {
      file.write_at(offset, piece);
      listener.on_progress((done + offset + piece.size()) / total);
    });
    done += object.size;
  }
}

Objects matches_of(const S3Client& client, const S3Path& pattern) {
  Objects objects =
      client.list({pattern.bucket, pattern.key.substr(0, pattern.key.find_first_of("*?[{"))});
  // Braces are left to the glob that reads the copy.
  const std::string glob = pattern.key.substr(0, pattern.key.find('{'));
  const bool is_whole = glob.size() == pattern.key.size() && !glob.empty();
  std::erase_if(objects, [&](const S3Client::Object& object) {
    if (object.key == pattern.key || object.key.starts_with(pattern.key + "/")) return false;
    return is_whole ? fnmatch(glob.c_str(), object.key.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) != 0
                    : fnmatch((glob + "*").c_str(), object.key.c_str(), 0) != 0;
  });
  return objects;
}

}  // namespace

S3Client client_for(const Job& job, const S3Path& path) {
  for (const DataStore& store : job.stores) {
    for (const std::string place : {store.data, store.results}) {
      if (S3Path::is_one(place) && S3Path::parse(place).bucket == path.bucket)
        return S3Client(store.access);
    }
  }
  return S3Client(S3Access{});
}

std::shared_ptr<Store> open_store(const Job& job, const fs::path& folder) {
  if (!S3Path::is_one(folder.string())) return open_local_store(folder);
  const S3Path path = S3Path::parse(folder.string());
  return open_s3_store(client_for(job, path), path);
}

void download_folder(const S3Client& client, const S3Path& from, const fs::path& to,
                     const std::function<bool(const std::string&)>& is_wanted) {
  const S3Path prefix = from / "";
  Objects objects = client.list(prefix);
  std::erase_if(objects, [&](const auto& object) {
    return !is_wanted(object.key.substr(prefix.key.size()));
  });
  download(client, from.bucket, objects, prefix.key.size(), to, {});
}

fs::path local_copy(const Job& job, const fs::path& path, const Intake::Listener& listener) try {
  if (!S3Path::is_one(path.string())) return path;
  const S3Path pattern = S3Path::parse(path.string());
  const S3Client client = client_for(job, pattern);
  const Objects objects = matches_of(client, pattern);
  if (objects.empty()) throw InputError("there is no file at {}", path.string());
  std::string stamp;
  for (const S3Client::Object& object : objects)
    stamp += fmt::format("{} {} {}\n", object.key, object.size, object.etag);
  const bool has_own_cache = job.recommender && !job.recommender->files.cache.empty();
  const Cache cache = has_own_cache ? Cache{job.recommender->files.cache} : Cache::of_user();
  const auto fill = [&](const fs::path& folder) {
    download(client, pattern.bucket, objects, 0, folder / pattern.bucket, listener);
  };
  return cache.folder_for(pattern.text(), stamp, fill) / pattern.bucket / pattern.key;
} catch (const StoreUnavailable& error) {
  if (error.is_lasting()) throw InputError("{}", error.what());
  throw;
}

void fetch_inputs(Job& job, const Intake::Listener& listener) {
  IdxFiles& idx = job.data.files;
  for (fs::path* path : {&job.onnx_file, &idx.folder, &idx.train.images, &idx.train.labels,
                         &idx.test.images, &idx.test.labels})
    *path = local_copy(job, *path, listener);
  std::vector<Paths*> lists;
  if (job.recommender) lists = job.recommender->files.inputs();
  if (job.hit_rate) lists = job.hit_rate->files.inputs();
  for (Paths* list : lists) {
    for (fs::path& path : *list) path = local_copy(job, path, listener);
  }
}

}  // namespace troupe
