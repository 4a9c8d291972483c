// Stands in for opencode: loads the real plugin, and takes hooks and events from standard input, one a line.
import { EventEmitter, on } from "node:events"
import { createInterface } from "node:readline"

const say = (value) => console.log(JSON.stringify(value))
const store = async (message) => (say({ stored: message }), {})
const config = JSON.parse(process.env.OPENCODE_CONFIG_CONTENT)

async function loadV1(url) {
  const session = { get: async () => ({ data: {} }), prompt: store, promptAsync: store }
  const hooks = await (await import(url)).Supervise({ client: { session } })
  return async ({ hook, payload, event, data }) => {
    if (hook) return hooks[hook]?.(payload.input, payload.output)
    if (data.part?.type === "step-start") {
      await hooks["experimental.chat.messages.transform"]?.({}, { messages: [{ info: { role: "user", ...data } }] })
    }
    await hooks.event?.({ event: { type: event, properties: data } })
  }
}

async function loadV2(url) {
  const [hooks, events] = [{}, new EventEmitter()]
  const hook = async (name, callback) => (hooks[name] = callback)
  const stream = on(events, "event")
  const subscribe = async function* () {
    for await (const [event] of stream) yield event
  }
  const context = { session: { hook, get: async () => ({}), prompt: store }, tool: { hook }, event: { subscribe } }
  await (await import(`${url}/index.js`)).default.setup(context)
  return async ({ hook, payload, event, data }) =>
    hook ? hooks[hook]?.({ messages: [], ...payload }) : events.emit("event", { type: event, data })
}

const take = await (config.plugins ? loadV2(config.plugins.at(-1)) : loadV1(config.plugin.at(-1)))
for await (const line of createInterface({ input: process.stdin })) {
  take(JSON.parse(line)).then(
    () => say({ passed: true }),
    (error) => say({ threw: error.message }),
  )
}
