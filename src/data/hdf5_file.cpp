#include "data/hdf5_file.h"

#include <highfive/highfive.hpp>

#include <mutex>

#include "core/errors.h"
#include "data/pixels.h"

namespace tvla {
namespace {

constexpr double kMostBytesAtOnce = 1 << 30;
constexpr int kDeepestGroup = 8;  // links may form a cycle

std::mutex library_mutex;

template <typename Use>
auto guarded(const fs::path& path, std::string_view object, const Use& use) {
  const std::scoped_lock lock(library_mutex);
  const HighFive::SilenceHDF5 silence;
  try {
    return use();
  } catch (const HighFive::Exception& error) {
    reject("{}: cannot read `{}`: {}", path.string(), object, error.what());
  }
}

// An array may declare any size without storing it.
std::size_t checked_bytes(std::span<const std::size_t> extents, std::size_t element_size) {
  auto bytes = static_cast<double>(element_size);
  for (const std::size_t extent : extents) bytes *= static_cast<double>(extent);
  if (bytes > kMostBytesAtOnce) throw HighFive::DataSetException("it is larger than 1 GiB");
  return static_cast<std::size_t>(bytes);
}

void list_numeric_arrays(const HighFive::Group& group, const std::string& prefix, std::vector<std::string>& found) {
  for (const std::string& name : group.listObjectNames()) {
    if (group.getLinkType(name) != HighFive::LinkType::Hard) continue;
    if (group.getObjectType(name) == HighFive::ObjectType::Dataset) {
      const HighFive::DataTypeClass type = group.getDataSet(name).getDataType().getClass();
      if (type == HighFive::DataTypeClass::Float || type == HighFive::DataTypeClass::Integer) {
        found.push_back(prefix + name);
      }
    } else if (std::ranges::count(prefix, '/') < kDeepestGroup) {
      list_numeric_arrays(group.getGroup(name), prefix + name + "/", found);
    }
  }
}

/// Fills `rows` with the stored bytes of each frame. A frame that is not an encoded file gets its size too.
void read_rows(const HighFive::DataSet& array, std::span<const int> indices, std::vector<Image>& rows) {
  const HighFive::DataType type = array.getDataType();
  std::vector<std::size_t> count = array.getDimensions();
  const bool holds_bytes = type.getClass() == HighFive::DataTypeClass::Integer && type.getSize() == 1;
  const bool holds_pixels = holds_bytes && count.size() == 4 && count[3] == 3;
  if (!holds_pixels && !(holds_bytes && count.size() == 2) && !(type.isFixedLenStr() && count.size() == 1)) {
    throw HighFive::DataSetException("frames must be T x H x W x 3 bytes, or T padded JPEG or PNG files");
  }
  count[0] = 1;
  std::vector<std::size_t> offset(count.size());
  for (const int index : indices) {
    Image& row = rows.emplace_back();
    row.pixels.resize(checked_bytes(count, type.getSize()));
    if (holds_pixels) std::tie(row.height, row.width) = std::pair(count[1], count[2]);
    offset[0] = index;
    array.select(offset, count).read_raw(row.pixels.data(), type);
  }
}

}  // namespace

Hdf5File::Hdf5File(fs::path path) : path_(std::move(path)) {
  require_file(path_);
  file_ = guarded(path_, "/", [&] { return std::make_unique<HighFive::File>(path_.string()); });
}

Hdf5File::Hdf5File(Hdf5File&&) noexcept = default;

Hdf5File::~Hdf5File() {
  const std::scoped_lock lock(library_mutex);
  file_.reset();
}

bool Hdf5File::has(const std::string& object) const {
  return guarded(path_, object, [&] { return file_->exist(object); });
}

std::vector<std::string> Hdf5File::children(const std::string& group) const {
  return guarded(path_, group, [&] { return file_->getGroup(group).listObjectNames(); });
}

std::vector<std::string> Hdf5File::numeric_arrays(const std::string& group) const {
  std::vector<std::string> found;
  guarded(path_, group, [&] { list_numeric_arrays(file_->getGroup(group), "", found); });
  return found;
}

std::optional<std::string> Hdf5File::text_attribute(const std::string& object, const std::string& name) const {
  return guarded(path_, name, [&]() -> std::optional<std::string> {
    const HighFive::Group group = file_->getGroup(object);
    if (!group.hasAttribute(name)) return std::nullopt;
    return group.getAttribute(name).read<std::string>();
  });
}

Shape Hdf5File::shape(const std::string& array) const {
  const auto extents = guarded(path_, array, [&] { return file_->getDataSet(array).getDimensions(); });
  return {extents.begin(), extents.end()};
}

std::vector<double> Hdf5File::numbers(const std::string& array) const {
  return guarded(path_, array, [&] {
    const HighFive::DataSet stored = file_->getDataSet(array);
    std::vector<double> values(checked_bytes(stored.getDimensions(), sizeof(double)) / sizeof(double));
    stored.read_raw(values.data());
    return values;
  });
}

std::vector<Image> Hdf5File::frames(const std::string& array, std::span<const int> indices) const {
  std::vector<Image> images;
  guarded(path_, array, [&] { read_rows(file_->getDataSet(array), indices, images); });
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (images[i].width > 0 && images[i].height > 0) continue;
    const std::vector<std::uint8_t>& bytes = images[i].pixels;
    std::optional<Image> decoded = decode_image({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    if (!decoded) reject("{}: frame {} of `{}` is damaged", path_.string(), indices[i], array);
    images[i] = *std::move(decoded);
  }
  return images;
}

}  // namespace tvla
