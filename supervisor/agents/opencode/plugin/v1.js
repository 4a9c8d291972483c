// The plugin for opencode V1.
import { openLink } from "./link.js"

const WANTED = /^(session\.(created|idle|error|compacted)|permission\.(asked|replied))$/

const isWanted = ({ type, properties: { part, info } = {} }) =>
  WANTED.test(type) ||
  (type === "message.updated" && info.role === "assistant" && !info.finish) ||
  (type === "message.part.updated" &&
    (part.type === "step-finish" || part.time?.end || ["pending", "error"].includes(part.state?.status)))

export const Supervise = async ({ client }) => {
  // A message that names no agent would take the session out of plan mode.
  const choices = new Map()
  const say = async ({ session, text, idle, interrupt }) => {
    if (interrupt) return client.session.abort({ path: { id: session } })
    const request = { path: { id: session }, body: { ...choices.get(session), noReply: !idle, parts: [{ type: "text", text }] } }
    const { error } = await (idle ? client.session.promptAsync(request) : client.session.prompt(request))
    if (error) throw new Error(JSON.stringify(error))
  }
  const link = await openLink(say)
  if (!link) return {}

  return {
    dispose: async () => link.close(),
    event: async ({ event }) => {
      if (isWanted(event)) link.tell("event", { type: event.type, data: event.properties })
    },
    "chat.message": async ({ sessionID, variant }, { message, parts }) => {
      choices.set(sessionID, { agent: message.agent, model: message.model, variant })
      const session = await client.session.get({ path: { id: sessionID } }).catch(() => null)
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const place = { session: sessionID, parent: session?.data?.parentID, folder: session?.data?.directory }
      const { text } = await link.ask("prompt", { ...place, text: typed.map((part) => part.text).join("\n") })
      if (text && typed.length) typed.at(-1).text += `\n\n${text}`
    },
    "experimental.chat.messages.transform": async (_, { messages }) => {
      const user = messages.findLast(({ info }) => info.role === "user")
      if (!user) return
      const { text, refusal } = await link.ask("model", { session: user.info.sessionID })
      if (refusal) throw new Error(refusal)
      if (text) messages.push({ info: user.info, parts: [{ type: "text", text }] })
    },
    "tool.execute.before": async ({ sessionID, callID, tool }, { args }) => {
      const { refusal } = await link.ask("before", { session: sessionID, id: callID, tool, input: args })
      if (refusal) throw new Error(refusal)
    },
    "tool.execute.after": async ({ sessionID, callID, tool, args }, result) => {
      const ending = { output: result?.output ?? result?.content, exit: result?.metadata?.exit }
      await link.ask("after", { session: sessionID, id: callID, tool, input: args, ...ending })
    },
  }
}
