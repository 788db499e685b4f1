// Assembly could make any system call.
