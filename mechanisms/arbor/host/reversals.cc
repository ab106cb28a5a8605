#include "mechfuse/mechanisms/arbor/host/reversals.h"

#include <algorithm>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace mechfuse::arbor {

void Reversals::Site::Note(const Type& type, size_t ion) {
  const abi::Ion& use = type.abi.ions[ion];
  const bool writes =
      use.write_int_concentration || use.write_ext_concentration;
  const bool reads = use.read_int_concentration || use.read_ext_concentration;
  if (use.write_rev_potential) {
    has_method = true;
    has_fixed_method = !reads;
    return;
  }
  is_used |=
      type.neuron ? type.neuron->ions[ion].uses_concentration : reads || writes;
  is_written |= writes;
  is_written_by_neuron |= writes && type.neuron;
  if (use.read_rev_potential) {
    (type.neuron ? neuron_reader : arbor_reader) = &type;
  }
}

void Reversals::Survey(const Member& member, const BackEnd& back_end) {
  const Type* const type = member.type;
  const abi::Pack* const pack = member.pack;
  for (uint32_t k = 0; pack->width > 0 && k < type->abi.n_ions; ++k) {
    const abi::IonState& state = pack->ion_states[k];
    // Arbor has no such array unless some mechanism reads it.
    if (state.reversal_potential == nullptr) continue;
    auto ion = std::find_if(ions_.begin(), ions_.end(), [&](const Ion& known) {
      return known.state.reversal_potential == state.reversal_potential;
    });
    if (ion == ions_.end()) ion = ions_.insert(ion, {member, state, ""});
    if (type->neuron) ion->name = type->abi.ions[k].name;
    const std::vector<int> indices = back_end.Read(state.index, pack->width);
    for (size_t i = 0; i < indices.size(); ++i) {
      ion->sites.resize(std::max<size_t>(ion->sites.size(), indices[i] + 1));
      Site& site = ion->sites[indices[i]];
      site.cv = pack->node_index[i];
      site.Note(*type, k);
    }
  }
}

void Reversals::Start(const std::vector<Member>& members,
                      const BackEnd& back_end) {
  ions_.clear();
  if (std::none_of(members.begin(), members.end(), [](const Member& member) {
        return member.type->neuron && member.type->abi.n_ions > 0;
      })) {
    return;
  }
  for (const Member& member : members) Survey(member, back_end);
  for (Ion& ion : ions_) {
    NernstSites chosen{ion.user, ion.state};
    for (int k = 0; k < std::ssize(ion.sites); ++k) {
      if (!ion.sites[k].follows() || ion.sites[k].is_disputed()) continue;
      chosen.indices.push_back(k);
      chosen.cvs.push_back(ion.sites[k].cv);
    }
    if (!chosen.cvs.empty()) back_end.Nernst(std::move(chosen))();
    ion.at_start =
        back_end.Read(ion.state.reversal_potential, ion.sites.size());
  }
}

void Reversals::Settle(const BackEnd& back_end) {
  updates_.clear();
  for (const Ion& ion : ions_) {
    const std::vector<double> now =
        back_end.Read(ion.state.reversal_potential, ion.sites.size());
    NernstSites chosen{ion.user, ion.state};
    for (int k = 0; k < std::ssize(ion.sites); ++k) {
      const Site& site = ion.sites[k];
      // A method from another catalogue shows only in what it has written.
      if (!site.follows() || site.has_method || now[k] != ion.at_start[k]) {
        continue;
      }
      if (site.is_disputed()) {
        std::ostringstream message;
        message << "mechfuse: '" << site.neuron_reader->abi.name
                << "' has NEURON's meaning, in which e" << ion.name
                << " follows the concentrations, but on the same CV '"
                << site.arbor_reader->abi.name
                << "' has Arbor's, in which it is fixed; add decor.set_ion(\""
                << ion.name << "\", method=\"nernst/" << ion.name
                << "\"), or give the catalogue one `semantics` for both";
        throw std::runtime_error(message.str());
      }
      if (!site.is_written) continue;
      chosen.indices.push_back(k);
      chosen.cvs.push_back(site.cv);
    }
    if (!chosen.cvs.empty()) {
      updates_.push_back(back_end.Nernst(std::move(chosen)));
    }
  }
  ions_ = {};
}

}  // namespace mechfuse::arbor
