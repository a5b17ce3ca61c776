# frozen_string_literal: true

module Syscalls
  # What a folder can hold after a power cut. Its parts are each change of a name, and each file's length and pages.
  # A part can be on the disk in any version that it has had since it was last synced. A hole is a page of zeros.
  class Disk
    PAGE = Call::PAGE
    ZEROS = ("\0".b * PAGE).freeze

    # +moment+ is the number of the call before which it was first seen.
    Version = Struct.new(:value, :moment)

    # A moment at which the power fails. +parts+ has the versions of each part, oldest first.
    Cut = Struct.new(:moment, :parts, :ledger) do
      # The parts that changed at the same moments, such as the pages of one table, are one group.
      def groups
        unsure = parts.select { |_, versions| versions.size > 1 }
        unsure.keys.group_by { |inode, index| [inode, index.class, parts[[inode, index]].map(&:moment)] }.values
      end

      # The extremes, each with one part or one group that differs, and some mixtures.
      def images(random)
        differences = groups.flat_map { [_1, [_1.sample(random:)]] }.uniq
        singles = differences.product([0, -1]).flat_map do |group, base|
          parts[group.first].each_index.map { |choice| Image.new(self, base, group.to_h { [_1, choice] }) }
        end
        [Image.new(self, 0, {}), Image.new(self, -1, {}), *singles, *Array.new(groups.size) { mixture(random) }]
      end

      def mixture(random)
        choices = groups.flat_map do |group|
          count = parts[group.first].size
          common = random.rand(count) if random.rand < 0.5
          group.map { [_1, common || random.rand(count)] }
        end
        Image.new(self, 0, choices.to_h)
      end
    end

    # Each part is in the version that +choices+ gives, or else in the oldest or the newest, as +base+ says.
    Image = Struct.new(:cut, :base, :choices) do
      def versions = cut.parts.to_h { |part, versions| [part, versions[choices.fetch(part, base)]] }

      def identity = [cut.ledger, versions.values.map(&:moment)]

      def write(folder)
        values = versions.transform_values(&:value)
        names = values.select { |(owner, _), _| owner == :folder }.values.reduce({}, :merge).compact
        names.keys.group_by { names[_1] }.each do |inode, (name, *links)|
          write_file("#{folder}/#{name}", inode, values)
          links.each { File.link("#{folder}/#{name}", "#{folder}/#{_1}") }
        end
      end

      def write_file(path, inode, values)
        File.open(path, "wb") do |file|
          values.each do |(owner, index), page|
            file.pwrite(page, index * PAGE) if owner == inode && index != :length && page != ZEROS
          end
          file.truncate(values.fetch([inode, :length]))
        end
      end

      def to_s
        exceptions = choices.first(4).map do |part, choice|
          "#{part.join(":")} as before call #{cut.parts[part][choice].moment}"
        end
        exceptions << "#{choices.size - 4} more" if choices.size > 4
        "cut after call #{cut.moment}, with #{base.zero? ? "nothing" : "all"} written" \
          "#{" but: #{exceptions.join(", ")}" if exceptions.any?}"
      end
    end

    # One before each sync. What a sync leaves is among the images of the next cut.
    attr_reader :cuts

    def initialize(trial)
      @trial = trial
      @folder = trial.folder
      @cuts = []
      @parts = {}
      @names = {}
      @files = {}
      @contents = {}
    end

    # Pages change through mappings too, so the only way to learn of a change is to look.
    def observe
      names = (Dir.children(@folder) - Trial::BYSTANDERS).to_h { [_1, follow("#{@folder}/#{_1}")] }
      change = (names.keys | @names.keys).reject { names[_1] == @names[_1] }.to_h { [_1, names[_1]] }
      record([:folder, "#{change} in call #{moment - 1}"], {}, change) if change.any?
      @names = names
      @files.each { |inode, file| observe_file(inode, file.size.zero? ? "" : file.pread(file.size, 0)) }
    end

    def sync(call)
      cut
      owner = call.inode == File.stat(@folder).ino ? :folder : call.inode
      range = call.range
      @parts.each do |part, versions|
        next if part.first != owner || (part[1].is_a?(Integer) && !range.cover?(part[1] * PAGE))

        @parts[part] = versions.last(1)
      end
    end

    def cut = cuts << Cut.new(moment - 1, @parts.dup, @trial.ledger.bytes)

    def close = @files.each_value(&:close)

    private

    def moment = @trial.log.size

    # A file that is kept open can be read after it has lost its name, and no other gets its inode.
    def follow(path) = File.stat(path).ino.tap { @files[_1] ||= File.open(path, "rb") }

    def observe_file(inode, content)
      before = @contents.fetch(inode, "")
      return if content == before && @contents.key?(inode)

      @contents[inode] = content
      record([inode, :length], 0, content.bytesize)
      (0...[content.bytesize, before.bytesize].max).step(PAGE) do |offset|
        record([inode, offset / PAGE], ZEROS, content.byteslice(offset, PAGE).to_s.b.ljust(PAGE, "\0"))
      end
    end

    def record(part, initial, value)
      versions = @parts[part] ||= [Version.new(initial, 0)]
      @parts[part] = [*versions, Version.new(value, moment)] unless versions.last.value == value
    end
  end
end
