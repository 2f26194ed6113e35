// Package policy reads policy.toml, the only place that tunes what is allowed.
//
// Each table of the file is a section: a type in a file of its own, with a
// field in Policy and an entry in Policy.sections.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/textfile"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/store/state"
	"github.com/spark-remote/spark-remote/report"
)

// Policy is policy.toml, with defaults filled in.
type Policy struct {
	Version      int            `toml:"version"`
	DoctorMaxAge units.Duration `toml:"doctor_max_age"`
	Gate         Gate           `toml:"gate"`
	Run          Run            `toml:"run"`
	Deploy       Deploys        `toml:"deploy"`

	SHA256 string `toml:"-"` // of the file's bytes
	file   *tomlfile.File
}

type section interface {
	setDefaults()
	// check refuses what the types of the fields let through.
	check(*tomlfile.File) error
}

func (p *Policy) sections() []section { return []section{&p.Gate, &p.Run, &p.Deploy} }

// Load returns the defaults if there is no file, and an error if it is broken.
func Load(home state.Home) (Policy, error) {
	path := home.Path("policy.toml")
	data, err := textfile.Read(path, tomlfile.MaxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Policy{}, fault.New(report.ConfigInvalid, fault.Edit(path), "%v", err)
	}
	sum := sha256.Sum256(data)
	policy := Policy{Version: 1, DoctorMaxAge: units.Duration(15 * time.Minute), SHA256: hex.EncodeToString(sum[:])}
	for _, section := range policy.sections() {
		section.setDefaults()
	}
	if policy.file, err = tomlfile.Decode(path, data, 1, &policy); err != nil {
		return Policy{}, err
	}
	for _, section := range policy.sections() {
		if err := section.check(policy.file); err != nil {
			return Policy{}, err
		}
	}
	return policy, nil
}

// Errorf is an error about a dotted key whose value only its user can check.
func (p Policy) Errorf(key, format string, args ...any) error {
	return p.file.Errorf(key, format, args...)
}
