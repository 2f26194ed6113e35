package deploy

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/engine"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/provider"
	"github.com/spark-remote/spark-remote/report"
)

// How long a host may be silent before we take the connection for lost.
const (
	uploadStall = time.Minute
	stagingTime = 5 * time.Minute  // to unpack and sync what has arrived
	restartTime = 30 * time.Second // to stop and start the app, apart from its health timeout
	filingTime  = 5 * time.Minute  // to copy data into shared/, and to prune
)

// keepAlive is how often a script is told that we are still there.
const keepAlive = 3 * time.Second

// A hostSwitch talks to the deploy script, which runs from the upload to the end of the switch.
type hostSwitch struct {
	*step
	plan hostPlan

	staged chan struct{} // is closed once the release is staged
	order  chan string   // what to tell the staged script: switch, try or stop
	ended  chan error    // has the outcome once the script has ended

	askedToSwitch, toldToStop bool

	// broken are the declared checks that the release broke, and gateErr says why they could not be asked.
	broken  []report.Check
	gateErr error
}

func (a *hostSwitch) confirmUnchanged(ctx context.Context) (err error) {
	now := a.plan
	if now.host, err = inspect(ctx, a.job, a.session, a.App, liveRelease, ""); err != nil {
		return err
	}
	if !now.isUnchanged() || len(now.obstacles()) > 0 {
		return a.App.explainProblem("changed", a.job.Name())
	}
	return nil
}

func (a *hostSwitch) stage(ctx context.Context) error {
	if a.Rollback != nil {
		// A rollback asks only before its script and after it, so one login will do. No error stops it.
		a.setGate(ctx, a.job, a.session)
	}
	a.staged, a.order, a.ended = make(chan struct{}), make(chan string, 1), make(chan error, 1)
	go func() { a.ended <- a.runScript(ctx) }()
	select {
	case <-a.staged:
		return nil
	case err := <-a.ended:
		a.switchErr = err
		return err
	}
}

func (a *hostSwitch) isLost() bool { return len(a.ended) > 0 }

func (a *hostSwitch) switchOver(ctx context.Context) error {
	switch {
	case a.Rollback != nil:
		// Nothing that a check says or fails to say keeps a host from going back.
		a.order <- "switch"
		return a.warnOfBrokenChecks(ctx, <-a.ended)
	case a.gate.IsEmpty():
		a.order <- "switch"
	default:
		a.order <- "try"
	}
	return <-a.ended
}

func (a *hostSwitch) stop() {
	a.order <- "stop"
	<-a.ended
}

func (a *hostSwitch) runScript(ctx context.Context) error {
	watched, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	// The script may first have to repair an interrupted deploy.
	silence := time.AfterFunc(lane.Remaining(ctx)+a.switchTime(), func() { lose(context.DeadlineExceeded) })
	defer silence.Stop()
	seen, err := a.session.Converse(watched, "deploy", lane.Request{
		Input: a.input(), Grant: a.App.Grant(),
		Talk: func(talking context.Context, script lane.Dialogue) {
			if a.upload(talking, a.job, script, silence) && a.await(talking, script, "staged") {
				a.awaitOrder(ctx, talking, script, silence)
			}
		},
	})
	return a.conclude(a.job, seen, err)
}

// switchTime is enough to try the new release, and then the old one.
func (a *hostSwitch) switchTime() time.Duration {
	h := a.plan.host
	// A release is asked until its time is up, and then once more.
	patience := 2 * (a.plan.release().settings.patience() + h.find(h.live).settings.patience())
	return 2*restartTime + patience + filingTime
}

func (a *hostSwitch) input() string {
	upload := "0 none"
	switch {
	case a.Rollback != nil:
		upload = "0 rollback"
	case a.plan.uploads:
		upload = fmt.Sprint(a.plan.archive.size, " ", a.plan.archive.sha256)
	}
	return strings.Join([]string{a.App.address(), a.plan.host.digest, upload, a.id, a.plan.next.String()}, " ")
}

func (a *hostSwitch) upload(ctx context.Context, j *engine.Job, script lane.Dialogue, silence *time.Timer) bool {
	if !a.plan.uploads {
		return true
	}
	if !a.await(ctx, script, "send") || script.Say("archive") != nil {
		return false
	}
	const piece = 1 << 20
	for done := int64(0); done < a.plan.archive.size; done += piece {
		silence.Reset(uploadStall)
		size := a.plan.archive.size
		j.Progress(fmt.Sprintf("uploading, %d%% of %v", 100*done/size, units.Size(size)))
		if _, err := io.Copy(script, io.NewSectionReader(a.plan.archive.spool, done, piece)); err != nil {
			return false
		}
	}
	silence.Reset(stagingTime)
	if a.unsent.Add(-1) == 0 {
		a.closeArchives() // Its space is freed before the long part.
	}
	return true
}

// awaitOrder keeps the staged script waiting until it is this host's turn.
func (a *hostSwitch) awaitOrder(job, talking context.Context, script lane.Dialogue, silence *time.Timer) {
	silence.Stop()
	a.job.Progress("staged")
	close(a.staged)
	order := ""
	for order == "" {
		select {
		case order = <-a.order:
			a.toldToStop = order == "stop"
		case <-time.After(keepAlive):
			script.Say("wait")
		case <-talking.Done():
			order = "stop"
		}
	}
	silence.Reset(a.switchTime())
	if order == "stop" || job.Err() != nil || talking.Err() != nil {
		script.Say("stop")
		return
	}
	a.job.Progress("switching")
	a.askedToSwitch = true
	script.Say(order)
	if order == "try" && a.await(talking, script, "healthy") {
		silence.Stop()
		verdict := a.judgeRelease(job, script)
		silence.Reset(a.switchTime())
		script.Say(verdict)
	}
	a.keepTalking(talking, script)
}

// await is Dialogue.Await, and keeps the connection in use meanwhile.
func (a *hostSwitch) await(ctx context.Context, script lane.Dialogue, key string) bool {
	waiting, stop := context.WithCancel(ctx)
	var talker sync.WaitGroup
	defer talker.Wait() // No word may fall into an upload.
	defer stop()
	talker.Go(func() { a.keepTalking(waiting, script) })
	return script.Await(ctx, key)
}

// keepTalking finds a connection that has ended unseen: many a proxy command exits only when it can't pass its input
// on. Any other connection stays idle, since only then does TCP's own keepalive watch it.
func (a *hostSwitch) keepTalking(ctx context.Context, script lane.Dialogue) {
	if len(a.job.Target().ProxyCommand) == 0 {
		return
	}
	for provider.Sleep(ctx, keepAlive) {
		script.Say("wait")
	}
}
