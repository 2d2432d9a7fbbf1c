// Package fixes tests the fixes that nodemedic prints. It runs the commands of each case of package cases on the
// simulated account, and diagnoses again: the fault must be gone, with no new one and none of the wider access that
// widening_test.go lists. make e2e has the real AWS CLI check each form of command.
//
// A shell reads each line, but starts no program. The commands are carried out here, after AWS's documentation, and
// one that is not known here fails the test. Add it to a know table, and refuse there what AWS refuses.
//
// Some fixes cannot be judged at once:
//
//   - One that only reads, opens an editor or holds a placeholder such as NODE_ROLE is skipped.
//   - One that makes a launch template version is judged once the group launches it.
//   - One that leaves a failed group, old logs or old instances is judged after the nodes start afresh. If that alone
//     ends the fault, the fix gets no credit: the case is skipped once the fix has run without harm.
package fixes
