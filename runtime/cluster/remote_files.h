#pragma once

#include "runtime/job/job.h"
#include "runtime/store/s3_client.h"

namespace troupe {

/// With the access of the job's data store for that bucket, or else with the user's own.
S3Client client_for(const Job& job, const S3Path& path);

/// A folder's files, here or on S3.
std::shared_ptr<Store> open_store(const Job& job, const std::filesystem::path& folder);

/// Copies the objects under `from` for which `is_wanted` holds, given the rest of their key.
void download_folder(const S3Client& client, const S3Path& from, const std::filesystem::path& to,
                     const std::function<bool(const std::string&)>& is_wanted);

/// A local path as it is. For an object, folder or glob on S3, the same in a cached copy. Throws
/// InputError if there is none.
std::filesystem::path local_copy(const Job& job, const std::filesystem::path& path,
                                 const Intake::Listener& listener = {});

/// Replaces each of the job's inputs by its `local_copy`.
void fetch_inputs(Job& job, const Intake::Listener& listener);

}  // namespace troupe
