export * from './bus.js';
export * from './call.js';
export * from './subjects.js';
