#include "rig.h"

namespace tvla::test {
namespace {

using ::testing::HasSubstr;

void refuse_shouting(std::string_view instruction) {
  if (instruction.ends_with('!')) throw InputError("no `!`");
}

TEST(Instruction, ANewOneReachesThePolicyAndOutlastsAReset) {
  Rig rig(stub(ramp(0)));
  rig.run(0.1);
  rig.controller.set_instruction("wave");
  rig.run(0.1);
  EXPECT_EQ(rig.agent.instruction, "wave");
  EXPECT_EQ(rig.agent.seen.size(), 4);
  rig.controller.reset();
  rig.run(0.1);
  EXPECT_EQ(rig.agent.instruction, "wave");
  EXPECT_EQ(rig.agent.seen.size(), 2);
}

TEST(Instruction, ABadOneIsRefusedToItsCallerAndTheArmGoesOn) {
  Rig undisturbed(stub(ramp(0.5)));
  undisturbed.run(1);

  Rig rig(stub(ramp(0.5)));
  rig.agent.when_checking = rig.agent.when_instructed = refuse_shouting;
  rig.run(0.3);
  EXPECT_THAT(rejection([&] { rig.controller.set_instruction("wave!"); }), HasSubstr("no `!`"));
  rig.run(0.7);
  EXPECT_EQ(rig.agent.instruction, "move");
  EXPECT_EQ(rig.trace, undisturbed.trace);
}

TEST(Instruction, ABadFirstOneIsRefusedByTheConstructor) {
  auto agent = stub(ramp(0));
  agent->when_checking = refuse_shouting;
  ControllerOptions options = arm_options();
  options.instruction = "move!";
  EXPECT_THROW(Controller(std::move(agent), options), InputError);
}

TEST(Instruction, OneThatTheAgentRefusesTooLateIsAFaultThatAResetClears) {
  Rig rig(stub(ramp(0.5)));
  rig.agent.when_instructed = refuse_shouting;
  rig.run(0.3);
  rig.controller.set_instruction("wave!");
  rig.run(0.1);
  EXPECT_EQ(rig.command.status, Status::worker_failed);
  rig.controller.reset();
  rig.run(0.3);
  EXPECT_EQ(rig.command.status, Status::running);
  EXPECT_EQ(rig.agent.instruction, "move");
}

}  // namespace
}  // namespace tvla::test
