#include "node/disk_room.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include "os/disk.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

TEST(DiskRoom, AJobTakesNoMoreOfAWorkersDiskThanItsOwnerLends) {
  const ScratchFolder scratch;
  if (lives_in_memory(Descriptor(::open(scratch.path().c_str(), O_RDONLY)).number())) {
    GTEST_SKIP() << "the temporary folder is not on a disk";
  }
  const std::filesystem::space_info disk = std::filesystem::space(scratch.path());
  NodeOptions options{.cache_folder = scratch.path_of("new"), .caches_weights = true};
  const auto take = [&](uint64_t size) { require_disk_room("swap space", {size}, options); };
  EXPECT_NO_THROW(take(4096));
  EXPECT_TRUE(fails_with([&] { take(disk.available / 10 * 9); }, {"swap space", "this disk"}));

  options.cache_size = kibibytes(4);
  EXPECT_NO_THROW(take(4096));
  EXPECT_TRUE(fails_with([&] { take(4097); }, {"--cache-size is 4.0 KiB"}));
  options.cache_size = unlimited_memory;
  EXPECT_TRUE(fails_with([&] { take(disk.capacity); }, {"this disk can spare"}));

  options.caches_weights = false;
  EXPECT_NO_THROW(take(disk.capacity));
}

}  // namespace
}  // namespace caravan
