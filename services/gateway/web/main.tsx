import '@mantine/core/styles.css';
import './styles.css';
import { createTheme, MantineProvider } from '@mantine/core';
import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { App } from './app.js';
import { queries } from './data/queries.js';
import { credentials, takeTokenFromLink } from './data/token.js';
import { NODES } from './fleet/fleet-page.js';

const theme = createTheme({
  primaryColor: 'indigo',
  primaryShade: 7,
  defaultRadius: 'md',
  respectReducedMotion: true,
  headings: { fontWeight: '650', sizes: { h1: { fontSize: '1.45rem' }, h2: { fontSize: '1rem' } } },
  components: {
    // The scroll lock would write a style element without the nonce.
    Modal: { defaultProps: { lockScroll: false, centered: true, closeButtonProps: { 'aria-label': 'Close' } } },
    Badge: { defaultProps: { variant: 'light', radius: 'sm', tt: 'none', fw: 600, lts: 0, fz: 12 } },
    Tooltip: { defaultProps: { multiline: true, maw: 420, events: { hover: true, focus: true, touch: true } } },
  },
});
const nonce = document.getElementById('style-nonce')?.nonce ?? '';

takeTokenFromLink();
addEventListener('hashchange', takeTokenFromLink);
// A large fleet takes longest to arrive, so it is asked for before anything is drawn.
if (location.pathname === '/' && credentials.get().token) void queries.prefetchQuery(NODES);
createRoot(document.getElementById('root')!).render(
  <MantineProvider theme={theme} defaultColorScheme="auto" getStyleNonce={() => nonce}>
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>
  </MantineProvider>,
);
