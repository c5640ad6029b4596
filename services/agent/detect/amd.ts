import { parseAmdSmiDevices, withAmdSmiUsage } from './amd-smi.js';
import type { DetectedGpu, GpuSurvey, Problem } from './facts.js';
import type { Host } from './host.js';
import { parseRocmSmi, ROCM_SMI_ARGS } from './rocm-smi.js';
import { readAmdCards } from './sysfs.js';
import { describeFailure, outputOf, type ToolResult } from './tool.js';

const ROCM_FOLDERS = ['/opt/rocm/bin'];
/** Desktop processors set aside 512 MiB for their display GPU; no card worth scheduling has so little. */
const MAX_DISPLAY_CARVE_OUT_BYTES = 2 ** 30;

/**
 * Asks amd-smi, then rocm-smi, then sysfs. Each spells a card's id differently, so the first that answers is kept:
 * changing source after a failure would make the same card look like a second, free one.
 */
export class AmdProbe {
  private source?: () => Promise<GpuSurvey>;
  private amdSmiDevices: DetectedGpu[] = [];

  private constructor(private readonly host: Host) {}

  static async find(host: Host): Promise<AmdProbe | undefined> {
    const probe = new AmdProbe(host);
    return (await probe.sources()).length > 0 ? probe : undefined;
  }

  async survey(): Promise<GpuSurvey> {
    const problems: Problem[] = [];
    for (const source of this.source ? [this.source] : await this.sources()) {
      const survey = await source();
      problems.push(...survey.problems);
      if (survey.gpus.length === 0) continue;
      this.source = source;
      return { gpus: survey.gpus.map(markIntegrated), problems };
    }
    return { gpus: [], problems };
  }

  private async sources(): Promise<(() => Promise<GpuSurvey>)[]> {
    const amdSmi = await this.host.findTool('amd-smi', ROCM_FOLDERS);
    const rocmSmi = await this.host.findTool('rocm-smi', ROCM_FOLDERS);
    const sources: (() => Promise<GpuSurvey>)[] = [];
    if (amdSmi) sources.push(() => this.askAmdSmi(amdSmi));
    if (rocmSmi) sources.push(() => this.askRocmSmi(rocmSmi));
    if ((await readAmdCards(this.host)).length > 0) {
      sources.push(async () => ({ gpus: await readAmdCards(this.host), problems: [] }));
    }
    return sources;
  }

  private async askAmdSmi(tool: string): Promise<GpuSurvey> {
    const metrics = await this.host.run(tool, ['metric', '--mem-usage', '--json']);
    if (metrics.outcome !== 'exited') return surveyOf([], tool, metrics);
    const known = withAmdSmiUsage(this.amdSmiDevices, metrics.stdout);
    if (known.length > 0 && known.length === this.amdSmiDevices.length) return surveyOf(known, tool, metrics);
    // Metrics name a card by index only, and indexes move when a card goes missing.
    const facts = await this.host.run(tool, ['static', '--json']);
    const listing = facts.outcome === 'exited' ? await this.host.run(tool, ['list', '--json']) : facts;
    this.amdSmiDevices = parseAmdSmiDevices(outputOf(facts), outputOf(listing));
    const blamed = this.amdSmiDevices.length > 0 ? metrics : facts;
    return surveyOf(withAmdSmiUsage(this.amdSmiDevices, metrics.stdout), tool, blamed);
  }

  private async askRocmSmi(tool: string): Promise<GpuSurvey> {
    const result = await this.host.run(tool, ROCM_SMI_ARGS);
    return surveyOf(parseRocmSmi(outputOf(result)), tool, result);
  }
}

function surveyOf(gpus: DetectedGpu[], tool: string, result: ToolResult): GpuSurvey {
  const advice = "Check that the amdgpu module is loaded and that the agent's user is in the render and video groups.";
  return {
    gpus,
    problems:
      gpus.length > 0 ? [] : [{ source: 'amd', message: describeFailure(tool, result), advice, toolFailed: true }],
  };
}

function markIntegrated(gpu: DetectedGpu): DetectedGpu {
  return (gpu.memory.totalBytes ?? Infinity) <= MAX_DISPLAY_CARVE_OUT_BYTES ? { ...gpu, integrated: true } : gpu;
}
