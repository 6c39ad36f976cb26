#pragma once

#include "runtime/records/groups.h"
#include "runtime/records/recipe.h"

namespace troupe {

/// Each split of the data, and the names of its arrays.
enum SplitName : uint8_t { kTrain, kTest, kValidation };
inline constexpr std::array<const char*, 3> kSplitNames{"train", "test", "validation"};

/// All that is known of a job's ids, and of its users and items if it has those. A run keeps a
/// copy, so docs/checkpoints.md describes its files, and they must stay readable.
struct Catalogue {
  /// A vocabulary of the recipe that the catalogue lacks is left empty. The profiles have the
  /// columns that they were written with.
  Catalogue(const std::filesystem::path& path, const Recipe& recipe);

  ArrayFolder folder;
  std::vector<Vocabulary> vocabularies;     ///< As the recipe lists them.
  std::array<Groups, 3> items_of_users;     ///< By SplitName.
  Candidates candidates;                    ///< The items that training has seen.
  std::array<Samples, 2> profiles;          ///< By Side, with a sample for each id.
  std::vector<std::string> hashed_columns;  ///< See HoldoutOptions.
};

/// What a catalogue is made from.
struct CatalogueSources {
  std::span<const Dictionary> dictionaries;
  std::array<Samples, 3> splits;
  std::array<Samples, 2> sides;           ///< Empty where the features are in the splits.
  std::array<bool, 2> has_guessed_key{};  ///< Whether a side's id column had another name.
  const Catalogue* inherited = nullptr;
  std::vector<std::string> hashed_columns;
};

void write_catalogue(const std::filesystem::path& path, const Recipe& recipe,
                     const CatalogueSources& sources, const Intake& intake);

/// The names and kinds of columns, and the vocabularies that they use. Catalogues keep this text.
std::string describe(const Schema& schema, const std::vector<std::string>& vocabularies);

}  // namespace troupe
