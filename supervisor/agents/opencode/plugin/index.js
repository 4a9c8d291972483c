// The plugin for opencode V2.
import { openLink } from "./link.js"

const WANTED = /^(session\.(created|execution\.|step\.(started|streamed|ended)|text\.ended|tool\.(called|failed)|compaction\.ended)|permission\.)/

export default {
  id: "supervise",
  async setup(context) {
    const link = await openLink(({ session: sessionID, text, interrupt }) =>
      interrupt ? context.session.interrupt({ sessionID }) : context.session.prompt({ sessionID, text, delivery: "steer" }),
    )
    if (!link) return

    await context.session.hook("prompt", async ({ sessionID, prompt }) => {
      const session = await context.session.get({ sessionID }).catch(() => null)
      const folder = session?.location?.directory
      const { text } = await link.ask("prompt", { session: sessionID, parent: session?.parentID, folder, text: prompt.text })
      if (text) prompt.text += `\n\n${text}`
    })
    await context.session.hook("context", async ({ sessionID, messages }) => {
      const { text, refusal } = await link.ask("model", { session: sessionID })
      if (refusal) throw new Error(refusal)
      if (text) messages.push({ role: "user", content: [{ type: "text", text }] })
    })
    await context.session.hook("compaction", async ({ sessionID }) => {
      await link.ask("compaction", { session: sessionID })
    })
    await context.tool.hook("execute.before", async ({ sessionID, id, tool, input }) => {
      const { refusal } = await link.ask("before", { session: sessionID, id, tool, input })
      if (refusal) throw new Error(refusal)
    })
    await context.tool.hook("execute.after", async ({ sessionID, id, tool, input, result, error }) => {
      const output = result?.content?.filter?.((block) => block.type === "text") ?? result?.content
      const ending = { output, exit: result?.metadata?.exit, error: error && `${error.message ?? error}` }
      await link.ask("after", { session: sessionID, id, tool, input, ...ending })
    })

    const subscription = new AbortController()
    const follow = async () => {
      for await (const { type, data } of context.event.subscribe({ signal: subscription.signal })) {
        if (WANTED.test(type)) link.tell("event", { type, data })
      }
    }
    follow().catch(() => {})
    return () => {
      subscription.abort()
      link.close()
    }
  },
}
