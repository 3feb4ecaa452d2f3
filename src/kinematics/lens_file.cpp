#include "kinematics/lens_file.h"

#include "core/errors.h"

namespace tvla {
namespace {

using enum Field;

struct StatedModel {
  std::string name;  // empty if nothing is stated
  std::string key;
};

// Keys such as `model` and `type` may also hold the name of a product or a message.
std::vector<StatedModel> stated_models(const CalibrationFields& fields) {
  std::vector<StatedModel> stated;
  for (const Field field : {distortion_model, camera_model, type}) {
    for (const std::string& key : fields.keys(field)) {
      const std::string name = fields.file().text(key);
      if (name.empty()) continue;
      if (find_lens_model(name) != LensModel::unknown || field == distortion_model) {
        stated.push_back({name, key});
      } else if (field == camera_model && stated.empty()) {
        reject(
            "{}: `{}` is `{:.40}`, which is no lens model that tvla knows; if the lens is plumb_bob or fisheye, "
            "set `distortion_model` to that",
            fields.name(), key, name);
      }
    }
  }
  if (const auto flag = fields.flag(is_fisheye))
    stated.push_back({*flag ? "fisheye" : "plumb_bob", fields.key(is_fisheye)});
  return stated;
}

StatedModel settle_model(const CalibrationFields& fields) {
  if (!fields.has(distortion_model)) fields.refuse_misspelt(distortion_model);
  StatedModel settled;
  for (const StatedModel& stated : stated_models(fields)) {
    const LensModel model = find_lens_model(stated.name);
    const LensModel so_far = find_lens_model(settled.name);
    if (model == LensModel::unknown || model == LensModel::unsupported) return stated;
    if (settled.name.empty() || so_far == LensModel::pinhole) {
      settled = stated;
    } else if (model != LensModel::pinhole && model != so_far) {
      reject("{}: `{}` and `{}` give different lens models; set `distortion_model` to the true one", fields.name(),
             settled.key, stated.key);
    }
  }
  return settled;
}

[[noreturn]] void refuse_ambiguous(const CalibrationFields& fields, Field field) {
  reject(
      "{}: `{}` may be of an ordinary lens (k1 k2 p1 p2) or of a fisheye (k1 k2 k3 k4), and the file does not say "
      "which; set `distortion_model` to plumb_bob or fisheye",
      fields.name(), fields.key(field));
}

bool is_zero(double value) { return value == 0; }

std::vector<double> listed_coefficients(const CalibrationFields& fields, const std::string& model) {
  std::vector<double> values = fields.numbers(coefficients);
  if (std::ranges::all_of(values, is_zero)) return {};
  if (model.empty() && values.size() == 4) refuse_ambiguous(fields, coefficients);
  const bool has_unknown_order = values.size() == 3 || values.size() == 6 || values.size() == 7;
  if (has_unknown_order && find_lens_model(model) != LensModel::fisheye) {
    reject("{}: `{}` has {} numbers, so their order is not OpenCV's; write them as k1 k2 p1 p2 k3 k4 k5 k6",
           fields.name(), fields.key(coefficients), values.size());
  }
  return values;
}

std::vector<double> named_coefficients(const CalibrationFields& fields, const std::string& model) {
  const auto value = [&](Field field) { return fields.number(field, 0); };
  if (find_lens_model(model) == LensModel::fisheye) {
    for (const Field field : {p1, p2, k5, k6}) {
      if (value(field) != 0) reject("{}: a fisheye lens has k1 to k4, and no `{}`", fields.name(), fields.key(field));
    }
    return {value(k1), value(k2), value(k3), value(k4)};
  }
  if (model.empty() && fields.has(k4) && !fields.has(p1) && !fields.has(k5)) refuse_ambiguous(fields, k4);
  if (model.empty() && value(k4) != 0 && !fields.has(k5)) refuse_ambiguous(fields, k4);
  std::vector<double> values;
  std::ranges::transform(kNamedCoefficients, std::back_inserter(values), value);
  return values;
}

std::vector<double> read_coefficients(const CalibrationFields& fields, const std::string& model) {
  const bool has_named = std::ranges::any_of(kNamedCoefficients, [&](Field field) { return fields.has(field); });
  std::vector<double> listed = fields.has(coefficients) ? listed_coefficients(fields, model) : std::vector<double>();
  if (listed.empty()) {
    // Passing over these would give labels that are wrong only towards the picture's edges.
    if (fields.has(stray_distortion)) {
      reject(
          "{}: `{}` is not read; if it holds distortion, give that as `distortion_coefficients` in OpenCV's order, "
          "and if not, remove it",
          fields.name(), fields.key(stray_distortion));
    }
    fields.refuse_misspelt(coefficients);
  }
  if (!fields.has(coefficients)) return named_coefficients(fields, model);
  if (has_named) {
    const std::vector<double> named = named_coefficients(fields, model);
    listed.resize(std::max(listed.size(), named.size()));
    if (!std::ranges::equal(named, std::span(listed).first(named.size()), agree)) {
      reject("{}: `{}` differs from the coefficients that are named one by one; remove one or the other", fields.name(),
             fields.key(coefficients));
    }
  }
  return listed;
}

}  // namespace

void read_lens(Camera& camera, const CalibrationFields& fields, const CameraFileOptions& options) {
  const StatedModel model = options.distortion_model.empty()
                                ? settle_model(fields)
                                : StatedModel{options.distortion_model, "distortion_model"};
  const std::string source = model.key.empty() ? fields.name() : fmt::format("{}, `{}`", fields.name(), model.key);
  camera.set_distortion(model.name, {}, source);  // a model that is not supported is named before its coefficients
  camera.set_distortion(model.name, options.distortion ? *options.distortion : read_coefficients(fields, model.name),
                        source);
  if (!options.distortion && camera.lens != Lens::pinhole && fields.flag(is_rectified).value_or(false)) {
    reject("{}: `{}` says that the pictures have no distortion, and the file gives some; remove whichever is untrue",
           fields.name(), fields.key(is_rectified));
  }
}

}  // namespace tvla
