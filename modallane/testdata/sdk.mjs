// Drives the stand-in with Modal's own JavaScript SDK. The argument is the SDK's entry point.
const { ModalClient } = await import(process.argv[2])
const modal = new ModalClient()
const failure = (error) => error.name

console.log('secret', (await modal.secrets.fromName('db', { requiredKeys: ['URL'] })).secretId)
console.log('no secret', await modal.secrets.fromName('none').catch(failure))
console.log('no key', await modal.secrets.fromName('db', { requiredKeys: ['NONE'] }).catch(failure))
console.log('volume', (await modal.volumes.fromName('models')).volumeId)
const queue = await modal.queues.fromName('jobs')
console.log('queue', await queue.len(), await queue.len({ total: true }))
console.log('app', (await modal.apps.fromName('shop')).appId)
const stats = await (await modal.functions.fromName('shop', 'web')).getCurrentStats()
console.log('function', stats.backlog, stats.numTotalRunners)
const model = await (await modal.cls.fromName('shop', 'Model')).instance()
console.log('method', model.method('predict').functionId)

const app = await modal.apps.fromName('sdk', { createIfMissing: true })
const image = modal.images.fromRegistry('debian:12-slim').dockerfileCommands(['ENTRYPOINT []'])
const closed = { command: ['sleep', '60'], timeoutMs: 60000, blockNetwork: true, tags: { owner: 'sdk' } }
const plain = await modal.sandboxes.create(app, image, closed)
const cat = await plain.exec(['cat'])
await cat.stdin.writeText('piped')
await cat.stdin.close()
console.log(await cat.stdout.readText(), await cat.wait(), await plain.poll())

const withCards = await modal.sandboxes.create(app, image, { ...closed, gpu: 'T4:2', regions: ['eu'] })
const smi = await withCards.exec(['nvidia-smi', '--query-gpu=name,memory.total,driver_version'])
console.log('cards', (await smi.stdout.readText()).match(/T4/g).length)

for await (const sandbox of modal.sandboxes.list({ appId: app.appId, tags: closed.tags })) {
  console.log('listed', (await sandbox.getTags()).owner)
  await sandbox.terminate()
}
process.exit(0)
