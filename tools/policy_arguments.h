#pragma once

#include "command.h"
#include "tvla/policy.h"

namespace tvla {

/// Adds --device, --precision and --threads, for a subcommand that runs a policy.
inline void add_policy_arguments(CLI::App& app, PolicyOptions& options) {
  static const std::map<std::string, Precision> precisions{{"auto", Precision::automatic},
                                                           {"fp32", Precision::fp32},
                                                           {"bf16", Precision::bf16},
                                                           {"int8", Precision::int8},
                                                           {"fp8", Precision::fp8}};
  app.add_option("--device", options.device, "cpu, cuda or cuda:N")->capture_default_str();
  app.add_option_function<std::string>(
         "--precision", [&options](const std::string& name) { options.precision = precisions.at(name); },
         "By default bf16 where the hardware has it")
      ->check(CLI::IsMember(precisions));
  app.add_option("--threads", options.threads, "By default every core");
}

}  // namespace tvla
