export * from './api.js';
export * from './doorkeeper.js';
export * from './leadership.js';
export * from './log.js';
export * from './metrics.js';
export * from './page.js';
export * from './settings.js';
export * from './term.js';
