export { type Agent, type AgentOptions, startAgent } from './agent.js';
export { type FleetOptions, type SimulatedFleet, startSimulatedFleet } from './simulated-fleet.js';
