# frozen_string_literal: true

RSpec.describe BloomFilter, "on other file systems", :linux do
  let!(:path) { path_to("seen.bloom") }

  def under(mock, code)
    library = path_to("#{mock}.so")
    system("cc", "-shared", "-fPIC", "-o", library, "#{__dir__}/support/mocks/#{mock}.c", exception: true)
    output, status = Open3.capture2e({ "LD_PRELOAD" => library }, *Helpers::RUBY, "-rsbloomfilter", "-e", code, path)
    status.success? ? output : raise("#{status}: #{output}")
  end

  it "loses no key with no fallocate, while others open the file" do
    code = <<~RUBY
      filter = BloomFilter.open(ARGV[0], capacity: 20_000_000)
      p sparse: File.stat(ARGV[0]).blocks * 512 < filter.bytesize
      lost = Array.new(8) do
        # A file with holes, whose space each opener tries to reserve.
        filter.close
        File.delete(ARGV[0])
        filter = BloomFilter.open(ARGV[0], capacity: 20_000_000)
        opener = fork { BloomFilter.open(ARGV[0]) && exit!(0) }
        added = (0..).find { |round| filter.add_all((round * 999)...((round + 1) * 999)) && Process.wait(opener, Process::WNOHANG) }
        (added * 999) - filter.select_included(0...(added * 999)).size
      end
      p lost.sum
    RUBY
    expect(under("no_fallocate", code)).to match(/sparse.*true.\n0\n\z/)
  end

  it "saves again, updates and clears away a dead temporary file with NFS's locks" do
    code = <<~RUBY
      filter = BloomFilter.new(capacity: 9).save(ARGV[0])
      File.open(ARGV[0]) { |file| file.flock(File::LOCK_EX) rescue p $!.class }
      filter.add("a").save(ARGV[0])
      File.write(File.join(File.dirname(ARGV[0]), ".seen.bloom.0.tmp"), "half")
      BloomFilter.update(ARGV[0]) { |stored| stored << "b" }
    RUBY
    expect(under("nfs_flock", code)).to eq "Errno::EBADF\n"
    expect(described_class.load(path).select_included(%w[a b])).to eq %w[a b]
    expect(Dir.children(directory).grep(/tmp/)).to be_empty
  end

  it "saves and creates where there are no hard links" do
    code = 'BloomFilter.new(capacity: 9).add("a").save(ARGV[0]); p BloomFilter.open("#{ARGV[0]}2", capacity: 9, &:size)' # rubocop:disable Lint/InterpolationCheck
    expect([under("no_links", code), described_class.load(path).include?("a")]).to eq ["0\n", true]
  end

  describe "with a mount of its own" do
    # The mount ends with the process, and no other sees it.
    def mounted(arguments, code)
      private_mounts = %w[unshare --map-root-user --mount]
      skip "this user cannot make mounts" unless system(*private_mounts, "true", err: File::NULL)
      Dir.mkdir(path_to("mount"))
      code = "system(*%w[mount #{arguments} mount], exception: true); Dir.chdir('mount')\n#{code}"
      output, status = Open3.capture2e(*private_mounts, *Helpers::RUBY, "-rsbloomfilter", "-e", code, chdir: directory)
      status.success? ? output : raise(output)
    end

    it "changes its period on a full disk, while a neighbour takes all the space that it can" do
      code = <<~RUBY
        now = 0
        seen = BloomFilter::Expiring.open("seen", capacity: 300_000, window: 2, clock: -> { now })
        log = File.open("log", "a")
        neighbour = fork { loop { log.syswrite("x" * 4096) rescue nil } }
        at_exit { Process.kill(:KILL, neighbour) }
        p Array.new(200) { (now += 1) && seen.add_all(1..500) && seen.superset?(1..500) }.uniq
      RUBY
      expect(mounted("-t tmpfs -o size=4m none", code)).to eq "[true]\n"
    end

    it "shows a writer's keys at once to a reader of a container's image" do
      FileUtils.mkdir(%w[image upper work].map { path_to(_1) })
      holding(%w[old], capacity: 999).save(path_to("image/seen"))
      File.utime(0, 0, path_to("image/seen"))
      code = <<~RUBY
        readers = Array.new(2) { BloomFilter.open("seen", readonly: true) }.tap { _1.last.freeze }
        readers.each { _1.include?("old") }
        BloomFilter.open("seen") << "new"
        p readers.map { _1.select_included(%w[old new]).size }
      RUBY
      expect(mounted("-t overlay none -o lowerdir=image,upperdir=upper,workdir=work", code)).to eq "[2, 2]\n"
    end
  end

  it "saves and creates in a folder that it cannot list" do
    File.chmod(0o333, directory)
    saving = in_unprivileged_child do
      2.times { holding(%w[a], capacity: 9).save(path) }
      [described_class.load(path).include?("a"), described_class.open(path_to("new"), capacity: 9, &:empty?)]
    end
    expect(saving.call).to eq [true, true]
  ensure
    File.chmod(0o700, directory)
  end
end
