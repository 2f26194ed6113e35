// Added by spark-remote agent install. It hands each tool call to the gate, and blocks it unless the gate is silent.
import { spawnSync } from "node:child_process";

const [program, ...args] = COMMAND;

export const SparkRemote = async ({ directory }) => ({
  "tool.execute.before": async (input, output) => {
    const event = {
      hook_event_name: "tool.execute.before",
      session_id: input.sessionID,
      tool_use_id: input.callID,
      cwd: directory,
      tool_name: input.tool,
      tool_input: output.args ?? {},
    };
    const gate = spawnSync(program, args, { cwd: directory, input: JSON.stringify(event), encoding: "utf8", timeout: 10000 });
    if (gate.status !== 0 || gate.stdout) {
      throw new Error(gate.stdout || gate.stderr || `spark-remote: the gate did not answer: ${gate.error ?? gate.signal}`);
    }
  },
});
