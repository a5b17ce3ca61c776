# frozen_string_literal: true

require "etc"
require "fileutils"
require "open3"
require "tmpdir"

# A real server that listens only on a socket in its own folder.
class PostgresServer
  PROGRAMS = Dir["/usr/lib/postgresql/*/bin"].last

  def initialize
    @directory = Dir.mktmpdir("postgres")
    # It refuses to run as root.
    @user = Process.uid.zero? ? Etc.getpwnam("nobody").then { { uid: _1.uid, gid: _1.gid } } : {}
    File.chown(@user[:uid], @user[:gid], @directory)
    run("initdb", "--no-sync", "--auth=trust", "--username=app", "data")
    run("pg_ctl", "start", "--wait", "-D", "data", "-l", "log", "-o", "-F -h '' -k #{@directory}")
  end

  def settings = { adapter: "postgresql", host: @directory, username: "app", database: "postgres" }

  def stop
    run("pg_ctl", "stop", "--mode=immediate", "-D", "data")
    FileUtils.rm_rf(@directory)
  end

  private

  def run(program, *arguments)
    output, status = Open3.capture2e(File.join(*PROGRAMS, program), *arguments, chdir: @directory, **@user)
    raise output unless status.success?
  end
end
