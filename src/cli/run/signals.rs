//! Waits for a command, and passes on the signals that are meant for it.

use std::io;
use std::process::Command;

/// The exit code as a shell reports it: 128 and the signal's number if a signal ended the command.
#[cfg(unix)]
pub fn run_to_end(command: &mut Command) -> io::Result<u8> {
    use std::os::unix::process::ExitStatusExt;

    forwarding::install();
    let mut child = command.spawn()?;
    forwarding::send_to(child.id());
    let status = child.wait()?;
    forwarding::send_to(0);
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

#[cfg(not(unix))]
pub fn run_to_end(command: &mut Command) -> io::Result<u8> {
    Ok(command.status()?.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "no safe interface tells who sent a signal, or leaves an ignored one alone")]
mod forwarding {
    use std::sync::atomic::AtomicI32;
    use std::sync::atomic::Ordering::SeqCst;

    use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, c_void, siginfo_t};

    /// How Linux marks a signal that no process sent.
    const SI_KERNEL: c_int = 0x80;

    /// The command's process id, or 0 while it does not run.
    static COMMAND: AtomicI32 = AtomicI32::new(0);
    /// A signal that has not been passed on yet, or 0.
    static PENDING: AtomicI32 = AtomicI32::new(0);

    /// A signal that is ignored, as under `nohup`, stays so, and the command inherits that.
    pub fn install() {
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
            // SAFETY: zeroes are a valid sigaction, and the handler uses only atomics and kill, which are signal-safe.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut action);
                if action.sa_sigaction != libc::SIG_IGN {
                    action.sa_sigaction = handle as *const () as usize;
                    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                    libc::sigaction(signal, &action, std::ptr::null_mut());
                }
            }
        }
    }

    pub fn send_to(process: u32) {
        COMMAND.store(process as i32, SeqCst);
        pass_on();
    }

    /// The terminal sends Ctrl-C to the command too, and many crawlers take a second one as an order to abort.
    extern "C" fn handle(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
        // SAFETY: with SA_SIGINFO the kernel passes a valid siginfo_t.
        let is_from_kernel = unsafe { (*info).si_code } == SI_KERNEL;
        let command_has_it = is_from_kernel && matches!(signal, SIGINT | SIGQUIT) && COMMAND.load(SeqCst) != 0;
        if !command_has_it {
            PENDING.store(signal, SeqCst);
            pass_on();
        }
    }

    fn pass_on() {
        let command = COMMAND.load(SeqCst);
        if command == 0 {
            return;
        }
        let signal = PENDING.swap(0, SeqCst);
        if signal != 0 {
            // SAFETY: kill touches no memory.
            unsafe { libc::kill(command, signal) };
        }
    }
}
