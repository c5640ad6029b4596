// These commands use each schema a few times, which does not repay generating code for it. A schema reads the setting when
// it is made, so this file is imported before any that makes one.
import { z } from 'zod';

z.config({ jitless: true });
