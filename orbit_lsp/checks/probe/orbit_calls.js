// Makes the calls that Orbit orders, and tells what they did. Orbit puts the imports and LOADERS
// before this text and a call of `serve` after it, so it must read as any kind of module.

const ROOT = `${process.env.ORBIT_ROOT}/`;
const LONGEST = 2000;
let looksOutside = 0;

async function serve() {
  const socket = _net.connect(process.env.ORBIT_PROBE);
  const send = (message) => new Promise((done) => socket.write(`${JSON.stringify(message)}\n`, done));
  const orders = await new Promise((done) => {
    let text = "";
    socket.setEncoding("utf8").on("data", (piece) => (text += piece).endsWith("\n") && done(text));
  });
  process.on("unhandledRejection", () => {});
  // Before anything is loaded, as a module may keep its own hold on these.
  for (const [holder, name] of [[Math, "random"], [Date, "now"]]) {
    const original = holder[name];
    holder[name] = () => (looksOutside++, original());
  }
  for (const call of JSON.parse(orders).calls) {
    let found;
    await send("loading");
    try {
      found = await scopeOf(call);
    } catch (error) {
      await send({ unloadable: String(error).split("\n")[0].slice(0, 200) });
      continue;
    }
    await send("calling");
    const seen = await attempt(call, found.scope);
    if (seen && !seen.is_equal && !seen.is_hung) seen.is_unsteady = await isUnsteady(call, found, seen);
    await send({ seen: seen && { ...seen, needs: found.needs } });
  }
  socket.end();
}

// The names in the call that the module has, as a test would import them.
async function scopeOf(call) {
  const code = [...call.setup, call.code, call.expected].join("\n");
  const text = _fs.readFileSync(ROOT + call.module.path, "utf8");
  const declared = (name, where, margin) =>
    new RegExp(`${margin}(const|let|var|class|function\\*?) +${name.replace(/\$/g, "\\$")}\\b`, "m").test(where);
  const bare = code.replace(/"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'/g, "");
  const names = [...new Set(bare.match(/(?<![\w$]|[^.]\.)[A-Za-z_$][\w$]*/g))].filter(
    (name) => !declared(name, code, "\\b"),
  );
  let exported;
  if (call.module.style === "script") {
    const filename = ROOT + call.module.path;
    const own = names.filter((name) => declared(name, text, "^(async )?"));
    const load = _vm.compileFunction(`${text}\nreturn { ${own} };`, ["require"], { filename });
    exported = load(_module.createRequire(filename));
  } else {
    exported = await LOADERS[call.module.path]();
  }
  const scope = {};
  const needs = {};
  const whole = typeof exported === "function" ? exported : exported.default;
  for (const name of names) {
    const isWhole = new RegExp(`(export default|module\\.exports *=) *(async |function |class )*${name}\\b`);
    if (name !== "default" && Object.keys(exported).includes(name)) {
      [scope[name], needs[name]] = [exported[name], "named"];
    } else if (typeof whole === "function" && (whole.name === name || isWhole.test(text))) {
      [scope[name], needs[name]] = [whole, ""];
    }
  }
  return { scope, needs };
}

// Null if the example itself cannot run.
async function attempt(call, scope) {
  const expected = call.outcome === "is a" ? `"${call.expected}"` : call.expected || "undefined";
  const steps = [...call.setup, `_seen.expected = (${expected})`, `return (${call.code}\n)`];
  const code = steps.join(";\n");
  const state = {};
  const seen = { is_awaited: /\bawait\b/.test(call.code) };
  let timer;
  try {
    const make = new Function("_seen", ...Object.keys(scope), `return ${/\bawait\b/.test(code) ? "async " : ""}() => {${code}}`);
    const body = make(state, ...Object.values(scope));
    let value = _vm.runInNewContext("body()", { body }, { timeout: Math.ceil(call.seconds * 1000) });
    if (value && typeof value.then === "function") {
      seen.is_awaited = true;
      const late = new Promise((done) => (timer = setTimeout(done, call.seconds * 1000, state)));
      if ((value = await Promise.race([value, late])) === state) return null;
    }
    const compared = call.outcome === "is a" ? typeof value : value;
    seen.is_equal = call.outcome === "runs" || _util.isDeepStrictEqual(compared, state.expected);
    seen.text = _util.inspect(value, { depth: 6, breakLength: Infinity, compact: true }).slice(0, LONGEST);
    return { ...seen, value: encoded(value, 0), expected: encoded(state.expected, 0) };
  } catch (error) {
    if (!("expected" in state)) return null;
    if (error && error.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return { is_hung: true };
    // The example's own code failed, perhaps in a function that it passed in.
    if (/^ +at .*eval at /.test(String(error && error.stack).match(/^ +at .*/m)) && call.outcome !== "raises") return null;
    const isExpected = typeof state.expected === "function" && error instanceof state.expected;
    return { ...seen, ...failure(error), ...(isExpected ? { error: call.expected } : {}) };
  } finally {
    clearTimeout(timer);
  }
}

async function isUnsteady(call, found, seen) {
  const before = looksOutside;
  const again = await attempt(call, found.scope);
  return looksOutside > before || !again || again.text !== seen.text;
}

function failure(error) {
  const stack = [...String(error && error.stack).matchAll(/^ +at (?:(?:new |async )?(\S+).* \()?(?:file:\/\/)?(\/.+?):(\d+):\d+\)?$/gm)];
  const isOwn = ([, , file]) => file.startsWith(ROOT) && !/node_modules|orbit-calls/.test(file);
  const frames = stack.filter(isOwn).map(([, name, file, line]) => [file.slice(ROOT.length), Number(line), name || ""]);
  const message = String(error && error.message);
  const source = frames.length ? _fs.readFileSync(ROOT + frames[0][0], "utf8").split("\n") : [];
  return {
    error: String((error && error.name) || "Error"),
    text: message.slice(0, LONGEST),
    frames: frames.slice(0, 8).reverse(),
    is_own: stack.length > 0 && isOwn(stack[0]) && !error.code && !/node:/.test(error.stack.match(/^ +at .*/m)),
    is_deliberate: frames.length > 0 && /\bthrow\b|Error\(/.test(source[frames[0][1] - 1] || "throw"),
  };
}

function encoded(value, depth) {
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  const all = (items) => items.slice(0, LONGEST).map((item) => encoded(item, depth + 1));
  const sorted = (items) => all(items).sort((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
  if (value === undefined || value === null) return null;
  if (kind === "Number") return Number.isFinite(value) ? value : { number: String(value) };
  if (kind === "String" || kind === "Boolean") return kind === "String" ? value.slice(0, 10 * LONGEST) : value;
  if (depth < 8 && kind === "Array") return all(value);
  const isPlain = kind === "Object" && (!value.constructor || value.constructor.name === "Object");
  return depth < 8 && isPlain ? { map: sorted(Object.entries(value)) } : { object: kind };
}
