// Lets a Node that cannot read TypeScript run it, with its types taken out by orbit_types.py.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { register } from "node:module";
import { fileURLToPath } from "node:url";
import { isMainThread } from "node:worker_threads";

if (isMainThread) register(import.meta.url);

const isTyped = (url) => /^file:.*\.m?ts$/.test(url);

export function resolve(specifier, context, next) {
  if (isTyped(context.parentURL) && specifier.startsWith(".")) {
    const stem = specifier.replace(/\.js$/, "");
    const typed = [`${stem}.ts`, `${stem}/index.ts`];
    specifier = typed.find((name) => existsSync(new URL(name, context.parentURL))) ?? specifier;
  }
  return next(specifier, context);
}

export function load(url, context, next) {
  if (!isTyped(url) || process.features.typescript) return next(url, context);
  const script = fileURLToPath(new URL("orbit_types.py", import.meta.url));
  const input = readFileSync(new URL(url));
  const source = execFileSync(process.env.ORBIT_PYTHON, ["-I", script], { input });
  return { format: "module", source, shortCircuit: true };
}
