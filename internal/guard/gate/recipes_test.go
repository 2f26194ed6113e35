package gate

import (
	"fmt"
	"strings"
	"testing"
)

func TestARecipeIsJudgedByWhatItRemoves(t *testing.T) {
	d := newCheckout(t)
	d.write(d.work+"/Makefile", `OUT ?= dist
JUNK = $(OUT) \
  debug.log # all made
ALL := $(JUNK)
ALL += data
.PHONY: all clean
all: app.db
	@frobnicate $(shell date) $$HOME > app.db; if (
clean:
	-$(RM) -r $(JUNK) $(wildcard *.tmp)
distclean: clean
	@for d in $(ALL); do \
	  rm -rf $$d; done
again: ; $(MAKE) again distclean
idle:
define unused
	rm -r data
endef
fresh: db
db:
	cd src && npx prisma migrate reset
`)
	s := d.everyday("")
	d.wantAll(s, "ordinary", "make", "make idle", "make -j 4 clean all", "make -n distclean", "make distclean ALL=plain")
	d.wantAll(s, "lose-work", "make distclean", "make again", "make clean OUT=data", "cd src && make -C .. distclean")
	d.want(s, "", "make fresh", "discard-work")
}

func TestAMakefilesIncludesFunctionsAndPatternsAreFollowed(t *testing.T) {
	d := newCheckout(t)
	d.plant(d.work, map[string]string{"vars.mk": "KEPT = data\ninclude vars.mk\n", "mk/a.mk": "included:\n\trm -r $(KEPT)\n", "Makefile": `include vars.mk
-include absent.mk $(wildcard mk/*.mk)
listed: ; rm -rf $(wildcard $(KEPT)/*)
found: ; rm $(shell find . -name '*.csv')
joined: ; rm $(addprefix src/,$(addsuffix .ts,util new))
objects: ; rm -f $(wildcard src/*.o) $(patsubst %.ts,%.o,$(wildcard src/*.ts)) $(shell find . -name '*.o')
empty-%: ; rm -r $*
%: common-% ;
common-purge: ; rm app.db
`})
	s := d.everyday("")
	d.wantAll(s, "lose-work", "make included", "make listed", "make found", "make joined", "make empty-data", "make purge")
	d.wantAll(s, "ordinary", "make objects", "make absent", "make empty-plain", "make listed KEPT=plain")
}

const justfile = `import 'more.just'
out := "dist" # all made
alias w := wipe

# The first is the default.
build *flags:
    frobnicate {{flags}} > app.db
@wipe folder='plain':
    -rm -r {{ folder }}
clean: build (wipe "dist")
    rm -rf {{out}}
all: clean (wipe "data")
script:
    #!/bin/sh
    cd src

    rm new.ts
lines:
    cd src
    rm -f new.ts
[working-directory: 'src']
below:
    rm new.ts
`

const taskfile = `version: '3'
vars: {OUT: dist, NOW: {sh: date}}
tasks:
  default: frobnicate {{.NOW}} > app.db
  clean: ['rm -rf {{.OUT}}']
  wipe: {aliases: [w], cmd: 'rm -r {{ .CLI_ARGS }}'}
  below: {dir: src, vars: {NAME: new}, cmds: [{cmd: 'rm {{.NAME}}.ts'}]}
  needs: {deps: [below]}
  calls: {cmds: [echo, {task: below}]}
`

func TestTheRecipesOfJustAndTaskAreJudgedLikewise(t *testing.T) {
	d := newCheckout(t)
	d.plant(d.work, map[string]string{"justfile": justfile, "more.just": "imported:\n  rm app.db\n", "Taskfile.yml": taskfile})
	s := d.everyday("")
	d.wantAll(s, "lose-work", "just wipe data", "cd src && just w data", "just out=data clean", "just clean all", "just script", "just below", "just imported",
		"task clean OUT=data", "task w -- data", "task below", "task needs", "cd src && task calls")
	d.wantAll(s, "ordinary", "just", "just wipe", "just clean", "just build all", "just lines", "just -n all", "just --list",
		"task", "task clean", "task wipe -- plain", "task --dry below")
}

func TestAVariableThatExtendsItselfAndADeferredStepAreFollowed(t *testing.T) {
	d := newCheckout(t)
	d.plant(d.work, map[string]string{
		"Makefile":     "JUNK := data\nJUNK := $(JUNK) dist\nclean: ; rm -rf $(JUNK)\n",
		"Taskfile.yml": "tasks:\n  direct: [defer: rm -r data]\n  through: [defer: {task: direct}]\n",
	})
	d.wantAll(d.everyday(""), "lose-work", "make", "task direct", "task through")
}

func TestATaskfilesAliasesAreFollowedOnlySoFar(t *testing.T) {
	d := newCheckout(t)
	doubling := "tasks:\n  t0: &t0 [ls]\n"
	for i := range 18 {
		doubling += fmt.Sprintf("  t%d: &t%[1]d [*t%d, *t%[2]d]\n", i+1, i)
	}
	d.plant(d.work, map[string]string{
		"shared.yml": "wipe: &wipe [rm -r data]\ntasks: {default: *wipe}\n", "empty.yml": "",
		"circular.yml": "tasks: {default: &self [*self]}\n", "doubling.yml": doubling,
	})
	s := d.everyday("")
	d.want(s, "", "task -t shared.yml", "lose-work")
	d.want(s, "", "task -t empty.yml", "ordinary")
	d.wantAll(s, "unknown-code", "task -t doubling.yml", "task -t circular.yml")
}

func TestALongFileIsReadOrElseAsksUnlessItIsCommitted(t *testing.T) {
	d := newCheckout(t)
	long, tooLong := strings.Repeat("# a comment\n", 10_000), strings.Repeat("# a comment\n", 100_000)
	var intricate strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&intricate, "variable%d=1\n", i)
	}
	files := map[string]string{
		"removes.sh": long + "rm -r data\n", "evaluates.sh": long + "eval \"$CODE\"\n", "harmless.sh": long + "ls\n", "huge.sh": tooLong, "intricate.sh": intricate.String(),
		"long.mk": long + "a: ; rm -r data\n", "huge.mk": tooLong, "outer.mk": "include huge.mk\n", "program": "\x7fELF\x00" + tooLong, "huge.py": "#!/usr/bin/python3\n" + tooLong,
	}
	d.plant(d.work, files)
	d.plant(d.work, map[string]string{"lib/configure": tooLong, "lib/configure.ac": "", "node_modules/a/huge.sh": tooLong})
	s := d.everyday("")
	unreadable := []string{"./evaluates.sh", "./huge.sh", "sh intricate.sh", "make -f huge.mk", "make -f outer.mk"}
	d.wantAll(s, "unknown-code", unreadable...)
	d.wantAll(s, "lose-work", "./removes.sh", "make -f long.mk")
	d.wantAll(s, "ordinary", "./harmless.sh", "./program", "./huge.py", "lib/configure", "sh node_modules/a/huge.sh")

	d.commit(d.work, nil)
	d.wantAll(s, "ordinary", unreadable...)
	d.wantAll(s, "lose-work", "./removes.sh", "make -f long.mk", "./intricate.sh; rm -r data")
}
