import { expect, test } from 'vitest';
import { nodeConfigDocument, validate } from '../../../libs/model/index.js';
import { describeNode } from './describe-node.js';

test.each([
  [undefined, 1],
  [3, 3],
])(
  'a maxReplicasPerModel of %s is %i, and is published as the label node.replica-slots',
  (maxReplicasPerModel, slots) => {
    expect(describeNode(validate(nodeConfigDocument, { maxReplicasPerModel })).spec).toMatchObject({
      maxReplicasPerModel: slots,
      labels: { 'node.replica-slots': String(slots) },
    });
  },
);
