import { Button, type ButtonProps, Group, Modal, Stack } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { queries } from '../data/queries.js';
import { Problem } from './states.js';

interface ActionProps extends Pick<ButtonProps, 'size' | 'variant' | 'color'> {
  name: string;
  question: string;
  /** Gets the values of the inputs among `children`, by their names. */
  run: (values: Record<string, string>) => Promise<unknown>;
  children: ReactNode;
}

/** A button that asks before it changes anything, and shows a refusal where it was asked. */
export function Action({ name, question, run, children, ...look }: ActionProps): ReactNode {
  const [opened, { open, close }] = useDisclosure();
  const action = useMutation({
    mutationFn: run,
    onSuccess: () => {
      close();
      void queries.invalidateQueries();
    },
  });
  return (
    <>
      <Button
        variant="default"
        {...look}
        onClick={() => {
          action.reset();
          open();
        }}
      >
        {name}
      </Button>
      {opened && (
        <Modal opened onClose={close} title={<strong className="anywhere">{question}</strong>}>
          <form
            onSubmit={(event) => {
              event.preventDefault();
              action.mutate(Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>);
            }}
          >
            <Stack fz="sm">
              {children}
              <Problem error={action.error} />
              <Group justify="end" gap="xs">
                <Button variant="default" onClick={close}>
                  Cancel
                </Button>
                <Button type="submit" color={look.color} loading={action.isPending}>
                  {name}
                </Button>
              </Group>
            </Stack>
          </form>
        </Modal>
      )}
    </>
  );
}
