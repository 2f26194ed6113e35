// Drives the stand-in with E2B's own SDK. The argument is the SDK's entry point.
const { Sandbox } = await import(process.argv[2])

const metadata = { owner: 'sdk' }
const closed = { metadata, timeoutMs: 60000, allowInternetAccess: false, network: { allowPublicTraffic: false } }
const sandboxes = [await Sandbox.create(closed), await Sandbox.create(closed), await Sandbox.create(closed)]
const [sandbox] = sandboxes

const info = await sandbox.getInfo()
console.log('internet', info.allowInternetAccess, 'public', info.network.allowPublicTraffic)

const done = await sandbox.commands.run('echo "$WORD"; echo err >&2', { envs: { WORD: 'hello' } })
console.log(done.exitCode, done.stdout.trim(), done.stderr.trim())
await sandbox.commands.run('exit 3').catch((error) => console.log('exit', error.exitCode))

const cat = await sandbox.commands.run('cat', { background: true, stdin: true })
await sandbox.commands.sendStdin(cat.pid, 'piped')
await sandbox.commands.closeStdin(cat.pid)
console.log((await cat.wait()).stdout)

let listed = 0
for (const pages = Sandbox.list({ query: { metadata } }); pages.hasNext; ) listed += (await pages.nextItems()).length
console.log('listed', listed)

for (const each of sandboxes) await each.kill()
console.log('killed twice', await Sandbox.kill(sandbox.sandboxId))
