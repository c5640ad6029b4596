export { Packer } from './packer.js';
export type { Ask, Room } from './shapes.js';
