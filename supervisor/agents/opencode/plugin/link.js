// The way to the supervisor, for both generations of opencode's plugins.
import { readFileSync } from "node:fs"
import { connect } from "node:net"

const GONE = "[supervise] The supervisor is gone, so the agent stops here."

// Null where this opencode was not started by a live supervisor.
export async function openLink(say) {
  let address
  try {
    address = readFileSync(process.env.SUPERVISE_OPENCODE_ENDPOINT, "utf8").split(" ")
  } catch {
    return null
  }
  const link = new Link(Number(address[0]), address[1], say)
  const answer = await link.ask("hello", {}).catch(() => ({}))
  if (answer.foreign) return null
  link.listen().catch(() => {})
  return link
}

class Link {
  #port
  #token
  #say
  #instance = crypto.randomUUID()
  #told = Promise.resolve()
  #closed = false

  constructor(port, token, say) {
    this.#port = port
    this.#token = token
    this.#say = say
  }

  // Reports in order, without making the agent wait.
  tell(hook, payload) {
    this.#told = this.#told.then(() => this.#exchange(hook, payload)).catch(() => {})
  }

  // Waits for as long as a hold lasts. It throws if the supervisor is gone, which stops the tool or the turn.
  async ask(hook, payload) {
    await this.#told
    return this.#exchange(hook, payload)
  }

  async listen() {
    let done = {}
    while (!this.#closed) {
      const order = await this.#exchange("listen", done, { keepsProcessAlive: false })
      if (!order.id) return
      done = await this.#say(order).then(() => ({ said: order.id }), (error) => ({ said: order.id, error: `${error}` }))
    }
  }

  close() {
    this.#closed = true
  }

  // A plain socket, since fetch would go through the user's proxy and give up after five minutes.
  #exchange(hook, payload, { keepsProcessAlive = true } = {}) {
    const body = Buffer.from(JSON.stringify({ ...payload, pid: process.pid, instance: this.#instance }))
    const head = [`POST /${hook} HTTP/1.1`, "Host: 127.0.0.1", `Authorization: Bearer ${this.#token}`]
    return new Promise((resolve, reject) => {
      const chunks = []
      const socket = connect(this.#port, "127.0.0.1")
      if (!keepsProcessAlive) socket.unref()
      socket.on("data", (chunk) => chunks.push(chunk))
      socket.on("error", () => {})
      socket.on("close", () => {
        const [status, answer] = Buffer.concat(chunks).toString().split("\r\n\r\n")
        try {
          if (!status.startsWith("HTTP/1.1 200")) throw new Error(status)
          resolve(JSON.parse(answer))
        } catch {
          reject(new Error(GONE))
        }
      })
      socket.write(Buffer.concat([Buffer.from(`${head.join("\r\n")}\r\nContent-Length: ${body.length}\r\n\r\n`), body]))
    })
  }
}
